package schema

import "encoding/json"

// UsualGreeting is what both generations would answer to initialize, less what
// only one offers. It stands in while no process can answer for itself.
var UsualGreeting = json.RawMessage(`{"protocolVersion":1,"agentCapabilities":{"loadSession":true,` +
	`"mcpCapabilities":{"http":true},"promptCapabilities":{"embeddedContext":true,"image":true},` +
	`"sessionCapabilities":{"close":{},"list":{},"resume":{}}},"authMethods":[],` +
	`"agentInfo":{"name":"OpenCode","version":"unknown"}}`)

package ask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// shipped are the rules of "ask" that OpenCode (1.19.5, 2.2.5) may have by itself. They come first,
// up to lastShipped. Nobody has chosen them, and Ora has always granted what they ask.
var (
	shipped = []config.Permission{
		{Tool: "doom_loop", Pattern: "*", Effect: config.Ask},
		{Tool: "external_directory", Pattern: "*", Effect: config.Ask},
		{Tool: "read", Pattern: "*.env", Effect: config.Ask},
		{Tool: "read", Pattern: "*.env.*", Effect: config.Ask},
	}
	lastShipped = config.Permission{Tool: "read", Pattern: "*.env.example", Effect: config.Allow}
)

// rulesFor returns the user's rules that make a wish ask, in Markdown. It reports false if only OpenCode's
// shipped ones do. Name is that of the agent that asks. If there is no such agent, the rules of all count.
func rulesFor(wish event.Wish, agents []opencode.Agent, name string) (markdown string, asks bool) {
	if i := slices.IndexFunc(agents, func(a opencode.Agent) bool { return a.Name == name }); i >= 0 {
		agents = agents[i : i+1]
	}
	var rules []string
	hasShipped := false
	for _, agent := range agents {
		for _, subject := range wish.Subjects {
			switch i := deciding(agent.Rules, wish.Permission, subject); {
			case i < 0 || agent.Rules[i].Effect != config.Ask:
			case isShipped(agent, i):
				hasShipped = true
			default:
				rule := agent.Rules[i]
				rules = append(rules, wording.Code(fmt.Sprintf("%q: {%q: %q}", rule.Tool, rule.Pattern, rule.Effect)))
			}
		}
	}
	slices.Sort(rules)
	return strings.Join(slices.Compact(rules), ", "), rules != nil || !hasShipped
}

// deciding returns the place of the last rule that matches, or -1.
func deciding(rules []config.Permission, permission, subject string) int {
	for i, rule := range slices.Backward(rules) {
		if config.Wildcard(rule.Tool).MatchString(permission) && matches(rule.Pattern, subject) {
			return i
		}
	}
	return -1
}

func isShipped(agent opencode.Agent, i int) bool {
	rule := agent.Rules[i]
	first := slices.Index(agent.Rules, rule)
	if !slices.Contains(shipped, rule) || first > slices.Index(agent.Rules, lastShipped) {
		return false
	}
	// The explorer has some of them a second time.
	return i == first || agent.Name == "explore" && i == first+1+slices.Index(agent.Rules[first+1:], rule)
}

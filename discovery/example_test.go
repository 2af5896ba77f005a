package discovery_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
)

// canned is both a Source and its Agent. A real one would start a process.
type canned struct{}

func (canned) Inputs(context.Context, string) (discovery.Inputs, error) {
	return discovery.Inputs{Models: "a hash of the config"}, nil
}

func (canned) Open(context.Context, string, func(acp.Message)) (discovery.Agent, error) {
	fmt.Println("probing")
	return canned{}, nil
}

func (canned) NewSession(context.Context) (json.RawMessage, error) {
	return json.RawMessage(`{"sessionId": "1", "configOptions": [{"category": "model", "currentValue": "acme/deep",
		"options": [{"value": "acme/fast", "name": "Fast"}, {"value": "acme/deep", "name": "Deep"}]}]}`), nil
}

func (canned) Outlook([]discovery.Model) discovery.Outlook { return discovery.Outlook{} }

func (canned) Close(context.Context, string) {}

func Example() {
	ctx := context.Background()
	service := discovery.New(canned{})
	defer service.Close(ctx)

	for range 2 {
		result, err := service.Discover(ctx, discovery.Request{Dir: "."})
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(result.Models)
	}
	// Output:
	// probing
	// [{acme/fast Fast false} {acme/deep Deep true}]
	// [{acme/fast Fast false} {acme/deep Deep true}]
}

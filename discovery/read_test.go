package discovery

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/ora-space/opencode-agent/acp"
)

func TestReadSession(t *testing.T) {
	const choices = `"currentValue":"p/b","options":[{"value":"p/a","name":"A"},{"value":"p/b"}]`
	const both = "[{p/a A false} {p/b p/b true}]"
	for members, want := range map[string]string{
		`"configOptions":[{"category":"mode","type":"select","options":[{"value":"plan"}]},{"category":"model",` + choices + `}]`: both,
		`"configOptions":[{"type":"boolean","currentValue":true},{"type":"select",` + choices + `}]`:                              both,
		`"configOptions":[{"id":7,"options":{}},{"category":"model",` + choices + `}],"models":[]`:                                both,
		`"configOptions":[{"category":"model","currentValue":"p/b","options":[
			{"group":"p","name":"P","options":[{"value":"p/a","name":"A"}]},{"group":"q","options":[{"value":"p/a"},{"value":"p/b"}]}]}]`: both,
		`"configOptions":[{"type":"select",` + choices + `},{"type":"select"}]`:                "[]",
		`"configOptions":[{"category":"mode","type":"select",` + choices + `}]`:                "[]",
		`"configOptions":[{"category":"model","currentValue":"unknown/unknown","options":[]}]`: "[]",
		`"configOptions":"none"`: "malformed",
	} {
		id, models, err := readSession(json.RawMessage(`{"sessionId":"s",` + members + `}`))
		got := fmt.Sprint(models)
		if err != nil {
			got = "malformed"
		}
		if id != "s" || got != want {
			t.Errorf("%s: got %q, %s; want %s", members, id, got, want)
		}
	}
}

func TestResultAsJSON(t *testing.T) {
	for available, want := range map[string]string{
		`null`: ``,
		`[]`:   `,"commands":[]`,
		`[{"name":"init","description":"Set up","input":{"hint":"path"}},{},{"name":"x"}]`: `,"commands":[{"name":"init","description":"Set up","inputHint":"path"},{"name":"x","description":""}]`,
	} {
		update := acp.NewUpdate("s", map[string]any{"availableCommands": json.RawMessage(available)})
		got, err := json.Marshal(Result{Models: []Model{{"p/a", "A", true}}, Commands: readCommands(update)})
		if want = `{"models":[{"id":"p/a","displayName":"A","default":true}]` + want + `}`; err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

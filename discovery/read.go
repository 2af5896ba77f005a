package discovery

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
)

// readSession reads the result of session/new. The id comes back even with an
// error, so that the session can be deleted.
func readSession(result json.RawMessage) (id string, models []Model, err error) {
	var session schema.Session
	err = json.Unmarshal(result, &session)
	models = modelsOf(session.Options)
	// Unmarshal reads on past an odd field, which matters only if it hid the models.
	if err != nil && len(models) == 0 {
		return session.SessionID, nil, fmt.Errorf("the agent's answer to session/new is malformed: %w", err)
	}
	return session.SessionID, models, nil
}

func readCommands(m acp.Message) []Command {
	var params struct {
		Update schema.CommandsUpdate[schema.Command]
	}
	if m.Decode(&params) != nil || params.Update.Commands == nil {
		return nil
	}
	commands := []Command{}
	for _, c := range params.Update.Commands {
		command := Command{Name: c.Name, Description: c.Description}
		if c.Input != nil {
			command.InputHint = c.Input.Hint
		}
		if command.Name != "" {
			commands = append(commands, command)
		}
	}
	return commands
}

func modelsOf(options []schema.Option) []Model {
	option := modelOption(options)
	var models []Model
	seen := map[string]bool{}
	for _, choice := range option.Offered() {
		if !seen[choice.Value] {
			seen[choice.Value] = true
			models = append(models, Model{
				ID:          choice.Value,
				DisplayName: cmp.Or(choice.Name, choice.Value),
				Default:     option.Current == choice.Value,
			})
		}
	}
	return models
}

// modelOption returns the first option of the model category, or else the only
// select, unless that says it is something else.
func modelOption(options []schema.Option) schema.Option {
	if option := (schema.Session{Options: options}).Option(schema.CategoryModel); option.Category != "" {
		return option
	}
	selects := slices.DeleteFunc(slices.Clone(options), func(o schema.Option) bool { return o.Type != "select" })
	if len(selects) == 1 && selects[0].Category != schema.CategoryMode && selects[0].Category != schema.CategoryEffort {
		return selects[0]
	}
	return schema.Option{}
}

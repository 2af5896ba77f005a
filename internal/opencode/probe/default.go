package probe

import (
	"context"
	"encoding/json"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const defaultsLimit = 5 * time.Second

// learnDefault returns the result of session/new with the model that a chat would get. It
// does not choose that model, which would make the session look used.
func (p *probe) learnDefault(ctx context.Context, result json.RawMessage) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, defaultsLimit)
	defer cancel()
	id := schema.Read[schema.SessionRef](result).SessionID
	defaults, err := p.process.Backend.Defaults(ctx, opencode.Session{ID: id, Dir: p.dir}, "")
	if err != nil {
		p.process.Launcher.Log.Debug("could not ask for the default model", "error", err)
		return result
	}
	p.defaults.Store(&defaults)
	return p.withDefault(result)
}

// reviseDefault does the same for a later list.
func (p *probe) reviseDefault(m acp.Message) acp.Message {
	if m.Update() != acp.UpdateOptions || p.defaults.Load() == nil {
		return m
	}
	return m.With(p.withDefault(m.Get("params", "update")), "params", "update")
}

func (p *probe) withDefault(session json.RawMessage) json.RawMessage {
	model := p.defaults.Load().ModelAmong(schema.Read[schema.Session](session))
	if model == "" {
		return session
	}
	var options []json.RawMessage
	for option := range rawjson.Value(session).Get("configOptions").Elements() {
		if option.Get("category").Text() == schema.CategoryModel {
			option = option.With(rawjson.Encode(model), "currentValue")
		}
		options = append(options, json.RawMessage(option))
	}
	return json.RawMessage(rawjson.Value(session).With(rawjson.Encode(options), "configOptions"))
}

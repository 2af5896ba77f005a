package v2

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

// v2Agents refuses a prompt whose session has an agent that is gone from the
// config, as after a change of branch: V2 would never answer it. It does not
// choose another, which might be allowed more.
type v2Agents struct {
	gone sync.Map // an error, by session
}

func (*v2Agents) Wants() []string {
	return append(opencode.OpeningMethods(),
		acp.MethodSetConfigOption, acp.MethodSetMode, acp.UpdateOptions, acp.MethodSessionClose, acp.MethodPrompt)
}

func (s *v2Agents) FromClient(m acp.Message, link *acp.Link) {
	if m.Method() != acp.MethodPrompt || m.Kind() != acp.Request || s.fault(m.Session()) == nil {
		link.ToAgent(m)
		return
	}
	link.Defer(m, func(ctx context.Context) acp.Message {
		select {
		case <-time.After(settleTime): // The agent may be on its way in.
		case <-ctx.Done():
			return m
		}
		err := s.fault(m.Session())
		if err == nil {
			return m
		}
		// Older Oras show nothing of a prompt's error.
		link.ToClient(opencode.NewCard(m.Session(), rand.Text(), "The agent is gone").Show(opencode.CardFailed, err.Error()))
		return m.Fail(err)
	})
}

func (s *v2Agents) FromAgent(m acp.Message, link *acp.Link) {
	switch {
	case m.Method() == acp.MethodPrompt || m.Err() != nil:
	case m.Update() == acp.UpdateOptions:
		s.note(m.Session(), m.Get("params", "update", "configOptions"))
	case m.Method() == acp.MethodSessionFork:
		s.note(m.Text("result", "sessionId"), m.Get("result", "configOptions"))
	default: // With no options, the agent has just been chosen or the session closed.
		s.note(m.Session(), m.Get("result", "configOptions"))
	}
	link.ToClient(m)
}

func (s *v2Agents) fault(session string) error {
	stored, _ := s.gone.Load(session)
	err, _ := stored.(error)
	return err
}

func (s *v2Agents) note(session string, list json.RawMessage) {
	var now schema.Session
	_ = json.Unmarshal(list, &now.Options) // What cannot be read refuses nothing.
	mode := now.Option(schema.CategoryMode)
	current, _ := mode.Current.(string)
	offered := mode.Values()
	if current == "" || slices.Contains(offered, current) {
		s.gone.Delete(session)
		return
	}
	s.gone.Store(session, fmt.Errorf("this session's agent %q is no longer on offer: restore it in OpenCode's config, "+
		"start a new session, or choose from %s", current, strings.Join(offered, ", ")))
}

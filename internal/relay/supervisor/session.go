package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	stored "github.com/ora-space/opencode-agent/internal/opencode/session"
)

// Older clients choose with this, and session/set_mode, instead of session/set_config_option.
const methodSetModel = "session/set_model"

// session is what it takes to give the client's session to another process.
type session struct {
	id      string
	setup   rawjson.Value // the params that opened it: cwd, MCP servers and more
	choices []choice
	child   *child // where it is open, if anywhere

	commands []byte // the last list that the client got
	resuming bool
	resumed  bool // and the list that follows a resume is still to come
	spoke    bool // since its last prompt
}

// choice is the value of one of a session's options.
type choice struct {
	id, category string
	value        any
}

// choicesOf lists the model first, since it decides which efforts there are.
func choicesOf(options []schema.Option) []choice {
	var choices []choice
	for _, option := range options {
		c := choice{option.ID, option.Category, option.Current}
		switch option.Current.(type) {
		case string, bool:
			if c.category == schema.CategoryModel {
				choices = slices.Insert(choices, 0, c)
			} else {
				choices = append(choices, c)
			}
		}
	}
	return choices
}

func (known *session) noteOptions(list json.RawMessage) {
	var options []schema.Option
	if json.Unmarshal(list, &options) == nil && len(options) > 0 {
		known.choices = choicesOf(options)
	}
}

func (known *session) choose(category, value string) {
	for i, c := range known.choices {
		if c.category == category {
			known.choices[i].value = value
		}
	}
}

// Session returns the workspace and model of a session that the client has open.
func (s *Supervisor) Session(id string) (dir, model string, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.sessions[id]
	if known == nil {
		return "", "", false
	}
	if len(known.choices) > 0 && known.choices[0].category == schema.CategoryModel {
		model, _ = known.choices[0].value.(string)
	}
	return known.setup.Get("cwd").Text(), model, true
}

// track learns what a successful answer says about a session.
func (s *Supervisor) track(r *request, answer acp.Message) {
	id := r.message.Session()
	if r.opensSession() {
		id = cmp.Or(answer.Text("result", "sessionId"), id)
		if s.sessions[id] == nil && id != "" {
			s.sessions[id] = &session{id: id}
		}
	}
	known := s.sessions[id]
	if known == nil {
		return
	}
	switch method := r.message.Method(); {
	case r.endsSession():
		delete(s.sessions, id)
	case r.opensSession():
		known.child, known.resumed = r.child, false
		known.setup = rawjson.Value(r.message.Body()).With(rawjson.Encode(id), "sessionId")
		fallthrough
	case method == acp.MethodSetConfigOption:
		known.noteOptions(answer.Get("result", "configOptions"))
	case method == acp.MethodSetMode:
		known.choose(schema.CategoryMode, r.message.Text("params", "modeId"))
	case method == methodSetModel:
		known.choose(schema.CategoryModel, r.message.Text("params", "modelId"))
	case r.isTurn() && !r.cancelled:
		s.failures = failures{}
		if !known.spoke {
			s.log.Warn("a turn ended with no content", "session", id, "stopReason", answer.Text("result", "stopReason"))
		}
	}
}

// awaitUnwanted notes an opening that the client has given up on. If c never
// answers it, trying again there is of no use.
func (s *Supervisor) awaitUnwanted(c *child, request acp.Message) {
	id := request.ID()
	c.unwanted[id] = request
	time.AfterFunc(s.config.StallLimit, func() {
		s.do(func() {
			if _, owed := c.unwanted[id]; owed {
				s.retire(c, "it did not open a session")
			}
		})
	})
}

// discard drops an answer that nobody waits for. If it is a session that opened
// too late for the client, that would stay in the history, empty, so it goes too.
func (s *Supervisor) discard(c *child, answer acp.Message) {
	request := c.unwanted[answer.ID()]
	delete(c.unwanted, answer.ID())
	id := answer.Text("result", "sessionId")
	if request.Method() != acp.MethodSessionNew || id == "" {
		s.log.Debug("dropped an answer that nobody waits for")
		return
	}
	s.working.Go(func() {
		if err := stored.Delete(s.ctx, c.process, request.Text("params", "cwd"), id); err != nil {
			s.log.Warn("could not delete a session that opened too late", "session", id, "error", err)
		}
	})
}

// observe learns from a process's notification, and reports whether the client
// should get it: what our own resume stirs up is not for the client.
func (s *Supervisor) observe(m acp.Message) bool {
	known := s.sessions[m.Session()]
	switch {
	case known == nil:
	case m.Update() == acp.UpdateCommands:
		repeated := known.resumed && bytes.Equal(known.commands, m.Bytes())
		known.commands, known.resumed = m.Bytes(), false
		return !repeated
	case known.resuming:
		return false
	case m.Update() == acp.UpdateOptions:
		known.noteOptions(m.Get("params", "update", "configOptions"))
	case m.Update() == acp.UpdateMode:
		known.choose(schema.CategoryMode, m.Text("params", "update", "currentModeId"))
	case m.Update() != acp.UpdateUsage && m.Update() != acp.UpdateSessionInfo:
		known.spoke = true
	}
	return true
}

// resume opens known on c in the background. Its requests wait meanwhile.
func (s *Supervisor) resume(known *session, c *child) {
	known.resuming, known.resumed = true, true
	c.open++
	setup, choices := known.setup, slices.Clone(known.choices)
	s.working.Go(func() {
		ctx, cancel := context.WithTimeout(s.ctx, s.config.StallLimit)
		defer cancel()
		dir := setup.Get("cwd").Text()
		inputs, _ := s.config.Launcher.Inputs(ctx, dir)
		differing, err := reopen(ctx, c.process, setup, choices)
		if _, died := errors.AsType[*opencode.ExitError](err); died {
			// The death answers for everyone at once. Told sooner, the client
			// would send its next request to the dead process.
			<-c.lost
			s.do(func() { known.resuming = false })
			return
		}
		if differing != nil {
			// Before the waiting requests go on, or their answers could overtake it.
			s.toClient(acp.NewUpdate(known.id, map[string]any{"sessionUpdate": acp.UpdateOptions, "configOptions": differing}))
		}
		s.do(func() {
			known.resuming = false
			c.open--
			if errors.Is(err, context.DeadlineExceeded) {
				s.retire(c, "it did not resume a session")
			}
			if err != nil {
				s.log.Warn("could not resume a session", "session", known.id, "error", err)
				s.failWaiting(resumeFailure(err), func(r *request) bool { return r.message.Session() == known.id && !r.opensSession() })
				return
			}
			if _, alive := s.children[c]; alive && !c.stopping {
				known.child = c
			}
			c.inputs[dir] = cmp.Or(c.inputs[dir], inputs)
			if differing != nil {
				s.log.Warn("a resumed session could not keep all of its settings", "session", known.id)
				known.noteOptions(differing)
			}
		})
	})
}

// reopen resumes a session and chooses again what V1 forgets. If a choice is no
// longer on offer, it returns the options as they are now.
func reopen(ctx context.Context, p *opencode.Process, setup rawjson.Value, choices []choice) (differing json.RawMessage, err error) {
	method := acp.MethodSessionLoad
	if p.Offers("resume") {
		method = acp.MethodSessionResume
	}
	var now struct {
		Options json.RawMessage `json:"configOptions"`
	}
	if err := p.Call(ctx, method, json.RawMessage(setup), &now); err != nil {
		return nil, err
	}
	refused := false
	for _, wanted := range choices {
		var options []schema.Option
		if json.Unmarshal(now.Options, &options) == nil && slices.Contains(choicesOf(options), wanted) {
			continue
		}
		params := schema.SetOption{SessionID: setup.Get("sessionId").Text(), ConfigID: wanted.id, Value: wanted.value}
		err := p.Call(ctx, acp.MethodSetConfigOption, params, &now)
		if _, answered := errors.AsType[*acp.Error](err); answered {
			refused = true
		} else if err != nil {
			return nil, err
		}
	}
	if refused {
		return now.Options, nil
	}
	return nil, nil
}

// resumeFailure words a refusal so that the client opens the session afresh:
// Ora does so for exactly this message.
func resumeFailure(err error) error {
	if _, refused := errors.AsType[*acp.Error](err); refused {
		cause := map[string]string{"message": "OpenCode could not resume it after a restart: " + err.Error()}
		return &acp.Error{Code: acp.CodeInternal, Message: "session not found", Data: json.RawMessage(rawjson.Encode(cause))}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("OpenCode restarted, and did not reopen this session in time")
	}
	return err
}

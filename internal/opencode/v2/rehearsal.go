package v2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/product"
)

const (
	rehearsalLimit = 2 * time.Minute
	// lateCommandWait is for the commands that V2's first menu may lack: those of
	// configs and MCP servers.
	lateCommandWait = 15 * time.Second

	// standIn names the rehearsal's agent, and the command that chooses noModel.
	standIn = product.Name + "-rehearsal"
	noModel = standIn + "/none"
)

var errNoPrompt = errors.New("OpenCode 2.x runs it in the background, as a subtask or a goal, " +
	"where its output and its permission requests would not reach you")

// meaning is what a slash command stands for.
type meaning struct {
	text    string
	choices []schema.Option // its own model, effort and agent, if any
}

// A rehearsal learns what a command stands for. V2 has no way to ask, and its
// commands come from itself, configs, Markdown files, plugins and MCP servers.
// So the command is run, in a throwaway V2 that stores nothing, allows no tool
// and has chosen a model that does not exist, and the prompt is read back. Only
// a command that names its own model starts a request, which is cut short.
type rehearsal struct {
	process *opencode.Process
	setup   rawjson.Value
	listed  chan struct{} // holds a token when there is a new menu

	mu   sync.Mutex
	menu []string
	said []string
}

// rehearse runs text, which calls the command name, in a session like the one
// that setup opened.
func rehearse(ctx context.Context, l *opencode.Launcher, setup rawjson.Value, name, text string) (meaning, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, rehearsalLimit, errors.New("OpenCode took too long to prepare it"))
	defer cancel()
	r := &rehearsal{setup: setup.Without("sessionId"), listed: make(chan struct{}, 1)}
	needsMCP := strings.Contains(name, ":") // An MCP server's prompts are named server:prompt.
	if !needsMCP {
		r.setup = r.setup.With(rawjson.Value("[]"), "mcpServers")
	}
	var err error
	r.process, err = l.Start(ctx, opencode.Options{
		Dir: setup.Get("cwd").Text(), NoHistory: true, NoMCP: !needsMCP, Notify: r.hear, Unmended: true,
		Configure: func(config rawjson.Value) rawjson.Value {
			return config.
				With(rawjson.Value(`{"*":"deny"}`), "permission").
				With(rawjson.Value(`{"mode":"primary"}`), "agent", standIn).
				With(rawjson.Encode(standIn), "default_agent").
				With(rawjson.Encode(map[string]string{"template": standIn, "model": noModel}), "command", standIn)
		},
	})
	if err != nil {
		return meaning{}, err
	}
	defer r.process.Stop(0)
	found, err := r.run(ctx, name, text)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return found, err
}

func (r *rehearsal) run(ctx context.Context, name, text string) (meaning, error) {
	var session schema.Session
	if err := r.process.Call(ctx, acp.MethodSessionNew, json.RawMessage(r.setup), &session); err != nil {
		return meaning{}, fmt.Errorf("OpenCode could not open a session to prepare it in (%w)", err)
	}
	r.setup = r.setup.With(rawjson.Encode(session.SessionID), "sessionId")
	if err := r.awaitCommand(ctx, name); err != nil {
		return meaning{}, err
	}
	for _, command := range []string{"/" + standIn, text} {
		if err := r.say(ctx, command); err != nil {
			return meaning{}, fmt.Errorf("OpenCode could not prepare it (%w)", err)
		}
	}
	// Closing is the only way to interrupt what runs outside a turn.
	_ = r.process.Call(ctx, acp.MethodSessionClose, schema.SessionRef{SessionID: session.SessionID}, nil)
	var found meaning
	var err error
	if found.text, err = r.readBack(ctx, &session); err != nil {
		return found, err
	}
	found.choices = ownChoices(session.Options)
	if found.text == "" {
		// The prompt may still be queued. A turn, which fails, takes it in.
		if r.say(ctx, "/"+standIn) == nil {
			_ = r.say(ctx, "")
		}
		if found.text, err = r.readBack(ctx, nil); err == nil && found.text == "" {
			err = errNoPrompt
		}
	}
	return found, err
}

func ownChoices(options []schema.Option) []schema.Option {
	return slices.DeleteFunc(options, func(o schema.Option) bool { return o.Current == noModel || o.Current == standIn })
}

func (r *rehearsal) say(ctx context.Context, text string) error {
	prompt := schema.Prompt{SessionID: r.setup.Get("sessionId").Text(), Blocks: []schema.Block{schema.Text(text)}}
	return r.process.Call(ctx, acp.MethodPrompt, prompt, nil)
}

// readBack loads the session, and returns what the command has said in it.
func (r *rehearsal) readBack(ctx context.Context, result any) (string, error) {
	err := r.process.Call(ctx, acp.MethodSessionLoad, json.RawMessage(r.setup), result)
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.TrimFunc(strings.Join(r.said, "\n\n"), opencode.IsBlank), err
}

// awaitCommand waits until V2 knows name. Otherwise it would take it for text.
func (r *rehearsal) awaitCommand(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, lateCommandWait)
	defer cancel()
	for {
		select {
		case <-r.listed:
		case <-ctx.Done():
			return errors.New("OpenCode did not load it in time")
		}
		r.mu.Lock()
		menu := r.menu
		r.mu.Unlock()
		if slices.Contains(menu, standIn) && slices.Contains(menu, name) {
			return nil
		}
	}
}

func (r *rehearsal) hear(m acp.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch m.Update() {
	case acp.UpdateCommands:
		r.menu = opencode.MenuOf(m)
		select {
		case r.listed <- struct{}{}:
		default:
		}
	case acp.UpdateUserMessage:
		if text := m.Text("params", "update", "content", "text"); text != standIn {
			r.said = append(r.said, text)
		}
	}
}

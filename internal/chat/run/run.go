// Package run is a chat of one prompt, whose client is a Go function.
package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/chat/gate"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
	"github.com/ora-space/opencode-agent/internal/relay"
)

const (
	// cancelGrace is how long OpenCode has to finish what it is doing once the
	// run is cancelled. A cancelled turn saves its history; a killed one may not.
	cancelGrace = 4 * time.Second
	stopGrace   = 3 * time.Second
)

var (
	// ErrNoSession is wrapped when there is no session to resume.
	ErrNoSession = lang.Errorf("there is no session to continue")
	errReplaced  = lang.Errorf("OpenCode was replaced by another version meanwhile: try again")
	// ErrRefused is wrapped when the turn ended at a permission that was refused.
	ErrRefused = lang.Errorf("the turn stopped because a permission was refused")
)

// partialReasons explains the stop reasons that cut an answer short.
var partialReasons = map[string]error{
	schema.StopMaxTokens:   lang.Errorf("the model reached its limit on output"),
	schema.StopRefusal:     lang.Errorf("the model refused to go on, or the provider's filter stopped it"),
	schema.StopMaxRequests: lang.Errorf("the turn reached its limit on requests to the model"),
}

// Request says what to run. Only Dir and Prompt are needed.
type Request struct {
	// Dir is the workspace.
	Dir    string
	Prompt string

	// Session is the id of a session to resume. Continue resumes the latest in
	// Dir. With neither, the session is new.
	Session  string
	Continue bool
	// Throwaway deletes a new session afterwards. Continue never resumes it.
	Throwaway bool
	// HideFromContinue makes another run's Continue skip this session while it works.
	HideFromContinue bool

	// Model is provider/model, Variant its effort, and Agent a primary agent. If
	// one is not on offer the prompt is not sent, and the error lists those that are.
	Model, Variant, Agent string
	// AgentOptional leaves the agent as it is if that one is not on offer.
	AgentOptional bool

	// Host is where it runs. Without one, it gets an OpenCode of its own.
	Host *Host
	// Title names a new session on a chat's host, and Tools, if set, are all that it has there.
	Title string
	Tools *opencode.ToolServer
	Gate  gate.Config
	// Companions may attach text to the prompt.
	Companions []chat.Companion
	// Server names an MCP server in the host's config. The prompt waits for its tools.
	Server string
	// Prepare, if set, returns the prompt once the session is open. An error ends the run.
	Prepare func(context.Context, *opencode.Process, *event.Opened) (string, error)
	// FollowUp is asked after a turn that came to its natural end. If it returns
	// a prompt, the run goes on with that.
	FollowUp func(Result) string
	// Check, if set, is asked once the last turn has come to its natural end. An error is the run's.
	Check func(context.Context, *opencode.Process, opencode.Session) error
	// Permit decides permission requests, one at a time. It must return when ctx
	// ends. Without it all are refused, as is any other request of the CLI's.
	Permit func(ctx context.Context, request Permission) bool
	// OnEvent gets the events in order, one at a time, from [event.Opened] until [Prompt] returns. The CLI's
	// output waits for it. The session's own texts add up to [Result.Text]. All strings are the model's
	// or the provider's: pass them through termtext before printing.
	OnEvent func(event.Event)
}

// Result is what a run produced, also if it failed.
type Result struct {
	// Session is "" if the prompt was never sent.
	Session string
	// Text is all that the model said, with a blank line between its messages.
	// Nothing of a subagent's is in it.
	Text string
	// LastMessage is the end of Text: what it said after its last tool call, if
	// that is anything.
	LastMessage string
	// Model is the one that was asked, as provider/model.
	Model string
	// StopReason is ACP's, if the model was stopped short, as by its limit on output.
	// The error then says so in words.
	StopReason string
}

// Prompt runs request, and returns when any process of its own is gone. The error
// is nil only if the turn came to its natural end, which it can without text.
// If ctx ends first, the turn is cancelled and the error is ctx's cause.
func Prompt(ctx context.Context, launcher *opencode.Launcher, request Request) (Result, error) {
	var err error
	if request.Dir, err = filepath.Abs(request.Dir); err != nil {
		return Result{}, err
	}
	if request.Host == nil {
		request.Host = NewHost(launcher, opencode.Options{Dir: request.Dir}, request.Gate)
		request.Host.isForOne = true
		defer request.Host.Close()
	}
	r := &runner{Request: request, launcher: launcher}
	r.connect(ctx)
	err = r.conn.UseProcess(ctx, json.RawMessage(rawjson.Encode(r.opening(""))), func(process *opencode.Process) error {
		r.process = process
		return r.run(ctx)
	})
	r.close()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return r.soFar(), err
}

// runner is one run. All of it happens on the goroutine of [Prompt].
type runner struct {
	Request
	client
	launcher *opencode.Launcher
	process  *opencode.Process
	asks     *asks

	result Result
	text   strings.Builder
	// message is the id of the model's latest, and messageStart where that begins in text.
	message      string
	messageStart int
	// refused is the latest permission that was refused, until the model goes on.
	refused string
	failure *event.Failure // of the latest turn
}

func (r *runner) soFar() Result {
	result := r.result
	result.Text = r.text.String()
	result.LastMessage = result.Text[r.messageStart:]
	return result
}

func (r *runner) run(ctx context.Context) error {
	// A call outlives ctx a little: only its answer names the session to delete,
	// or shows that a cancelled turn has been saved.
	lingering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, giveUp) })()

	opened, err := r.open(lingering)
	if r.HideFromContinue {
		defer session.PutBack(r.launcher, opened.Session)
	}
	if !r.Host.isForOne && opened.Session != "" {
		defer func() { // If this fails, the session goes with its process.
			_ = r.call(lingering, acp.MethodSessionClose, schema.SessionRef{SessionID: opened.Session}, new(any))
		}()
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		r.discard(lingering, opened)
		return err
	}
	if r.Throwaway {
		defer r.discard(lingering, opened)
	}
	if err := r.prepare(ctx, opened); err != nil {
		return err
	}
	r.result.Session = opened.Session
	r.result.Model = opened.Model
	r.emit(opened)
	return r.turn(ctx, lingering, opened.Session)
}

// prepare does what needs an open session, and comes before its prompt.
func (r *runner) prepare(ctx context.Context, opened *event.Opened) (err error) {
	ctx, cancel := context.WithTimeout(ctx, relay.StartLimit)
	defer cancel()
	if sharer, ok := r.process.Backend.(opencode.Sharer); ok && r.Host.isChats {
		confinement := opencode.Confinement{Only: r.Tools}
		for _, server := range r.Host.servers {
			confinement.Hidden = append(confinement.Hidden, rawjson.Value(server).Get("name").Text())
		}
		err = sharer.Confine(ctx, opencode.Session{ID: opened.Session, Dir: r.Dir}, confinement)
	} else if r.Host.isChats {
		err = errReplaced
	}
	if r.Prepare != nil && err == nil {
		r.Prompt, err = r.Prepare(ctx, r.process, opened)
	}
	return err
}

func (r *runner) turn(ctx, lingering context.Context, id string) error {
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		// A cancel that arrives as the turn starts is lost, so it is repeated.
		for {
			r.send(acp.NewCancel(id))
			select {
			case <-ended:
				return
			case <-time.After(cancelGrace / 8):
			}
		}
	})()

	var end schema.TurnEnd
	for prompt := r.Prompt; prompt != ""; {
		params := schema.Prompt{SessionID: id, Blocks: []schema.Block{schema.Text(prompt)}}
		if err := r.call(lingering, acp.MethodPrompt, params, &end); err != nil {
			return err
		}
		prompt = ""
		if r.FollowUp != nil && ctx.Err() == nil && end.StopReason == schema.StopEndTurn {
			prompt = r.FollowUp(r.soFar())
		}
	}

	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case partialReasons[end.StopReason] != nil:
		r.result.StopReason = end.StopReason
		return lang.Errorf("the answer is partial, because %w (%s)", partialReasons[end.StopReason], end.StopReason)
	case r.refused != "":
		return fmt.Errorf("%w: %s", ErrRefused, r.refused)
	case end.StopReason == schema.StopEndTurn && r.Check != nil:
		return r.Check(ctx, r.process, opencode.Session{ID: id, Dir: r.Dir})
	case end.StopReason == schema.StopEndTurn:
		return nil
	}
	return lang.Errorf("the turn stopped before its end (%s)", end.StopReason)
}

// thought matches reasoning whose opening tag a chat template has supplied. Only the whole message can show that.
var thought = regexp.MustCompile(`(?s)^(.*?\n)?</think(ing)?>`)

// Answer returns the last message without any reasoning in it.
func (r Result) Answer() string { return r.LastMessage[len(thought.FindString(r.LastMessage)):] }

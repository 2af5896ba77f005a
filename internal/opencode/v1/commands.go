package v1

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/prompt"
)

const abortInterval = 250 * time.Millisecond

// commandCall is the body of POST /session/ID/command.
type commandCall struct {
	Command   string     `json:"command"`
	Arguments string     `json:"arguments"`
	Model     any        `json:"model,omitempty"`
	Variant   any        `json:"variant,omitempty"`
	Agent     any        `json:"agent,omitempty"`
	Files     []filePart `json:"parts,omitempty"`
}

type filePart struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	Name string `json:"filename,omitempty"`
	MIME string `json:"mime"`
}

// fitsACP reports whether a command survives `opencode acp` (1.19.5), which joins the lines of its
// arguments and drops its files.
func fitsACP(slash prompt.Slash) bool {
	arguments, files := slash.Input()
	return files == nil && arguments == strings.Join(strings.FieldsFunc(arguments, prompt.IsBlank), " ")
}

// runCommand runs a command through V1's own route. ACP still shows its work.
func (b *backend) runCommand(ctx context.Context, r *opencode.Request, slash prompt.Slash) (acp.Message, error) {
	arguments, files := slash.Input()
	call := commandCall{
		Command:   slash.Name,
		Arguments: arguments,
		Model:     r.Options.Option(schema.CategoryModel).Current,
		Variant:   r.Options.Option(schema.CategoryEffort).Current,
		Agent:     r.Options.Option(schema.CategoryMode).Current,
	}
	for _, file := range files {
		call.Files = append(call.Files, filePart{"file", file.URI, file.Name, cmp.Or(file.MIME, "text/plain")})
	}
	r.Release()

	// Once ctx ends, the session is stopped again and again, since the command may not have begun yet.
	s := opencode.Session{ID: r.Root.ID, Dir: r.Dir}
	running, done := context.WithCancel(context.WithoutCancel(ctx))
	var aborting sync.Mutex
	defer func() { // An abort that is still under way would stop the next turn.
		aborting.Lock()
		defer aborting.Unlock()
		done()
	}()
	abort := func() error {
		aborting.Lock()
		defer aborting.Unlock()
		return b.Interrupt(running, s)
	}
	defer context.AfterFunc(ctx, func() {
		for abort() == nil {
			time.Sleep(abortInterval)
		}
	})()
	var last message
	if err := b.server.Call(running, http.MethodPost, route(s.ID)+"/command", s.Dir, call, &last); err != nil {
		return acp.Message{}, lang.Errorf("/%s could not run: %w", slash.Name, err)
	}
	b.watcher.Await(ctx, func() bool { return r.Root.Turn == nil || r.Root.Turn.End != nil })
	return r.Answer(last.Info.Error.end(s.ID, last.Info.Finish)), nil
}

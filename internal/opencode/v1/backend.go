package v1

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/live"
)

// askLimit bounds one request to a V1 that is busy.
const askLimit = 30 * time.Second

type backend struct {
	*opencode.Process
	watcher *live.Watcher
	server  live.Server
	recent  string // as in a [config.Layout]
	// approved has what this process allows by itself, in each workspace.
	approved map[string][]event.Grant
}

// newBackend names the port, because V1 never prints the one it picks, and two
// processes would collide on a port fixed in the user's config.
func newBackend(p *opencode.Process, command *proctree.Command) (opencode.Backend, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, lang.Errorf("finding a free port for OpenCode: %w", err)
	}
	defer free.Close()
	address := free.Addr().String()
	env := command.Env
	b := &backend{Process: p, watcher: p.Options.Watcher, recent: recentFile(env), approved: map[string][]event.Grant{}}
	b.server = live.Server{Address: func() (string, error) { return address, nil }, Password: rand.Text()}
	b.server.Transport, _ = b.Launcher.Spawner.(http.RoundTripper)

	host, port, _ := net.SplitHostPort(address)
	command.Args = append(command.Args, "--hostname", host, "--port", port)
	env = env.Without("OPENCODE_SERVER_USERNAME").With(passwordVariable, b.server.Password).Without(questionVariable)
	if rawjson.Value(p.Options.Initialize.Get("params", "clientCapabilities", "elicitation", "form")).IsObject() {
		env = env.With(questionVariable, "1")
	}
	if p.Options.RefusesInWords {
		env = config.TryInline(env, goOnAfterRefusals)
	}
	command.Env = env
	if p.Options.Mend == nil && !p.Options.NoInstructions {
		return b, nil
	}
	p.NoGate = b.addPlugin(command)
	if p.NoGate != nil && p.Options.NoInstructions {
		return nil, lang.Errorf("an instruction file, such as AGENTS.md, is withheld from models, "+
			"and it takes a plugin to leave it out. %w", p.NoGate)
	}
	return b, nil
}

func route(session string) string { return "/session/" + url.PathEscape(session) }

// get is like [schema.Read] for an answer, which may be megabytes long and is decoded only once.
func get[T any](ctx context.Context, s live.Server, path, dir string) (answer T, err error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	err = s.Call(ctx, http.MethodGet, path, dir, nil, &answer)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		schema.OnMismatch(err)
		return answer, nil
	}
	return answer, err
}

// Open implements [opencode.Backend].
func (b *backend) Open(ctx context.Context, r *opencode.Request) (acp.Message, error) {
	if r.Root != nil && b.hasLostFolder(ctx, r) {
		const reason = "the session's folder has been moved or deleted"
		return r.Fail(&acp.Error{Code: acp.CodeInvalidParams, Message: reason}), nil
	}
	if r.Method() == acp.MethodSessionLoad && r.ShowsHistory {
		b.findSummaries(ctx, r)
	}
	answer := r.Send(r.Message)
	// A V1 that could not load the workspace goes on refusing, even after the cause is mended.
	if answer.Text("error", "data", "service") == "directory" {
		r.Retire("it would not notice a mended config")
		return answer, b.explain(ctx, r.Dir)
	}
	return answer, nil
}

// hasLostFolder reports whether the folder in which a session was made is gone. V1 (1.19.5) would open
// the session in another, and then fail each prompt: anomalyco/opencode#46276.
func (b *backend) hasLostFolder(ctx context.Context, r *opencode.Request) bool {
	// If this fails, the opening says what is wrong.
	stored, _ := get[info](ctx, b.server, route(r.Root.ID), r.Dir)
	_, err := os.Stat(cmp.Or(stored.Dir, r.Dir))
	return errors.Is(err, fs.ErrNotExist)
}

// Reply implements [opencode.Backend].
func (b *backend) Reply(ctx context.Context, s opencode.Session, request, option, reason string) error {
	path := "/permission/" + url.PathEscape(request) + "/reply"
	return b.server.Call(ctx, http.MethodPost, path, s.Dir, permissionReply{option, reason}, nil)
}

// Interrupt implements [opencode.Backend].
func (b *backend) Interrupt(ctx context.Context, s opencode.Session) error {
	return b.server.Call(ctx, http.MethodPost, route(s.ID)+"/abort", s.Dir, nil, nil)
}

// Delete implements [opencode.Backend].
func (b *backend) Delete(ctx context.Context, s opencode.Session) error {
	if b.Offers("delete") {
		return b.Call(ctx, acp.MethodSessionDelete, schema.SessionRef{SessionID: s.ID}, nil)
	}
	return b.server.Call(ctx, http.MethodDelete, route(s.ID), s.Dir, nil, nil)
}

// Ping implements [opencode.Backend].
func (b *backend) Ping(ctx context.Context) error {
	return b.server.Call(ctx, http.MethodGet, "/global/health", "", nil, nil)
}

// Warm asks for what session/new would, and then for what the first prompt would: the tools, and
// the folder's "location services", such as its file index, which take most of that prompt's
// time (1.19.5). Listing files starts the set that prompts use; the /api routes would start a second.
func (b *backend) Warm(ctx context.Context, dir string) error {
	paths := []string{"/config/providers", "/agent", "/command", "/skill", "/experimental/tool/ids", "/file?path=."}
	for _, path := range paths {
		if err := b.server.Call(ctx, http.MethodGet, path, dir, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

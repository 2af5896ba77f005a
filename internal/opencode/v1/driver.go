package v1

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/relay"
)

type driver struct {
	server server
}

// Prepare names the port, because V1 never prints the one it picks, and two
// processes would collide on a port fixed in the user's config.
func (d *driver) Prepare(command *proctree.Command) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("finding a free port for OpenCode: %w", err)
	}
	defer free.Close()
	d.server = server{address: free.Addr().String(), password: rand.Text()}

	host, port, _ := net.SplitHostPort(d.server.address)
	command.Args = append(command.Args, "--hostname", host, "--port", port)
	command.Env = environ.Env(command.Env).Without("OPENCODE_SERVER_USERNAME").With("OPENCODE_SERVER_PASSWORD", d.server.password)
	// Its question tool would wait for ever: the question never leaves the CLI.
	command.Env = environ.Env(command.Env).Without("OPENCODE_ENABLE_QUESTION_TOOL")
	return nil
}

func (d *driver) DeleteSession(ctx context.Context, dir, session string) error {
	return d.server.call(ctx, http.MethodDelete, "/session/"+url.PathEscape(session), dir, nil, nil)
}

// unreadGuard is a block that V1 counts when it looks for a slash, but keeps from
// the model.
const unreadGuard = `{"type":"text","text":"` + opencode.WordGuard + `","annotations":{"audience":["user"]}}`

func (*driver) Initialize(request acp.Message) acp.Message { return request }

func (d *driver) Features(child *relay.Child) []relay.Feature {
	return []relay.Feature{
		{SkillsChanged: func() { child.Retire("the skills changed") }},
		{Request: func(r *relay.Request) { retireIfSpoiled(r, child) }},
		{Request: guardSlash},
		newWatcher(child, d.server).feature(),
	}
}

// retireIfSpoiled replaces a process that has failed to load a workspace.
func retireIfSpoiled(r *relay.Request, child *relay.Child) {
	r.OnAnswer(func(answer *relay.Output) {
		if refusal, refused := errors.AsType[*acp.Error](answer.Err()); refused && r.Opens() && failedWorkspace(refusal) {
			child.Retire("it would not notice a mended config")
		}
	})
}

// guardSlash keeps V1 from dropping a prompt that begins with a slash and is no
// command, such as one that begins with a file's path.
func guardSlash(r *relay.Request) {
	prompt, ok := opencode.Slashed(r)
	if !ok {
		return
	}
	prompt.Resolve(0, func(listed bool) {
		if !listed {
			r.Message = prompt.Behind(json.RawMessage(unreadGuard))
		} else if !prompt.Last {
			// V1 joins blocks with nothing between them, which would lengthen the name.
			r.Message = prompt.WithText(prompt.Text + "\n")
		}
	})
}

const explainLimit = 5 * time.Second

// configReport is the body of the HTTP API's refusal of a broken config.
type configReport struct {
	Data struct {
		Path    string `json:"path"`
		Message string `json:"message"`
		Issues  []struct {
			Path    []any  `json:"path"` // keys and indexes
			Message string `json:"message"`
		} `json:"issues"`
	} `json:"data"`
}

// failedWorkspace reports whether V1 refused because it could not load the
// workspace. That process will go on refusing, even after the cause is mended.
func failedWorkspace(refusal *acp.Error) bool {
	var data struct {
		Service string `json:"service"`
	}
	return json.Unmarshal(refusal.Data, &data) == nil && data.Service == "directory"
}

// Explain asks the HTTP API, which names the broken file and its fault. Over ACP
// there is only a "service failure".
func (d *driver) Explain(ctx context.Context, dir string, refusal *acp.Error) error {
	if !failedWorkspace(refusal) {
		return refusal
	}
	ctx, cancel := context.WithTimeout(ctx, explainLimit)
	defer cancel()
	var report configReport
	if failure, ok := errors.AsType[*statusError](d.server.call(ctx, http.MethodGet, "/config", dir, nil, nil)); ok {
		report = schema.Read[configReport](failure.body) // Any other failure has no path.
	}
	if report.Data.Path == "" {
		return refusal
	}
	// This is the form that V1 uses on stderr, from which the censor knows what to hide.
	lines := []string{report.Data.Message}
	for _, issue := range report.Data.Issues {
		var path []string
		for _, step := range issue.Path {
			path = append(path, fmt.Sprint(step))
		}
		lines = append(lines, "↳ "+issue.Message+" "+strings.Join(path, "."))
	}
	return fmt.Errorf("OpenCode cannot use the config file %s. Mend it and try again. It said: %s",
		report.Data.Path, opencode.Censor(strings.Join(lines, "\n")))
}

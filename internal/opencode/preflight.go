package opencode

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode/censor"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/relay"
	"github.com/ora-space/opencode-agent/internal/relay/present"
)

// goWithoutVariable lets scripts, whose state folder may be new each time, go on without the
// code that OpenCode cannot run.
const goWithoutVariable = "ORA_OPENCODE_IGNORE_UNSUPPORTED"

// preflight keeps a session from opening, and a prompt from leaving, while OpenCode would go on
// without something that the user has set up to decide where their code goes.
func (p *Process) preflight(r *relay.Request, child *relay.Child) {
	switch {
	case r.Opens():
		p.checkOpening(r, child)
	case r.IsPrompt():
		p.checkPrompt(r, child)
	}
}

// checkOpening refuses a session whose model and agent would come from a part of the config only.
func (p *Process) checkOpening(r *relay.Request, child *relay.Child) {
	dir := r.Dir()
	r.Work(0, func(ctx context.Context) func() {
		p.syncLogins()
		p.Driver.Load(ctx, dir)
		return nil
	})
	if !r.Calls(acp.MethodSessionNew) {
		return
	}
	r.OnAnswer(func(answer *relay.Output) {
		id := schema.Read[schema.SessionRef](answer.Body()).SessionID
		if id == "" {
			return
		}
		answer.Work(0, func(ctx context.Context) func() {
			rejection := p.CheckConfig(ctx, dir)
			if rejection == nil {
				return nil
			}
			_ = p.DeleteSession(ctx, dir, id) // At worst an empty session stays in the history.
			return func() {
				child.Retire("its config was rejected")
				r.Session.Conn.Forget(id)
				data := rawjson.Encode(schema.ErrorData{Kind: schema.WorkspaceError, Words: lang.Text(rejection)})
				answer.Message = answer.Fail(&acp.Error{Code: acp.CodeInternal, Message: rejection.Error(), Data: json.RawMessage(data)})
			}
		})
	})
}

func (p *Process) checkPrompt(r *relay.Request, child *relay.Child) {
	dir := r.Session.Dir
	session := r.Session.ID
	client := r.Session.Conn.Kind()
	r.Work(0, func(ctx context.Context) func() {
		if rejection := p.CheckConfig(ctx, dir); rejection != nil {
			return func() {
				r.Refuse(rejection)
				child.Retire("its config was rejected") // A new process cannot be behind the mended file.
			}
		}
		if hold := p.holdForUnsupported(ctx, dir, session, client); hold != nil {
			return func() { r.Refuse(hold) }
		}
		p.syncLogins()
		p.Driver.Load(ctx, dir)
		if untested := p.Generation.Untested(p.CLI); untested != "" && p.Launcher.firstTime("version", p.CLI.Version) {
			return func() { present.Remark(r, wording.Sentence(untested)) }
		}
		return nil
	})
	// The turn may have renewed a token, which the user's own OpenCode then needs.
	r.OnAnswer(func(*relay.Output) { child.Go(func(context.Context) { p.syncLogins() }) })
}

// CheckConfig fails if the CLI has passed over a config of dir, or a value in one that is about
// models, providers or permissions.
func (p *Process) CheckConfig(ctx context.Context, dir string) error {
	faults, err := p.Driver.Faults(ctx, dir)
	if err != nil {
		return err
	}
	var critical []string
	for _, fault := range faults {
		if fault.Critical {
			critical = append(critical, censor.Line(fault.String()))
		}
	}
	if critical == nil {
		return nil
	}
	return lang.Errorf("nothing was sent, because OpenCode cannot use its config. Mend this and try again: %s",
		strings.Join(critical, "; "))
}

// holdForUnsupported fails once for each set of files that the CLI goes without.
func (p *Process) holdForUnsupported(ctx context.Context, dir, session string, client relay.ClientKind) error {
	if goWithout, _ := settings.Switch(p.Launcher.Env.Get(goWithoutVariable)); goWithout {
		return nil
	}
	unsupported := p.Driver.Unsupported(ctx, dir, session)
	// The files count by their last names, so that another worktree is not asked about again.
	// A job's message may go unread, so chats, reviewers and other runs are each told.
	key := []string{"unsupported", fmt.Sprint(client == relay.Terminal, p.options.Configure != nil)}
	for _, path := range unsupported {
		key = append(key, filepath.Base(filepath.Dir(path)), filepath.Base(path), digestOf(path))
	}
	if len(unsupported) == 0 || !p.Launcher.firstTime(key...) {
		return nil
	}
	hold := present.Failure{
		What: lang.Sprintf("nothing was sent, because OpenCode %s cannot load these parts of your set-up, "+
			"and one of them may guard your files", p.CLI.Version),
		Words: strings.Join(unsupported, "\n"),
		Remedy: lang.Sprintf("To go on without them, send your message again. " +
			"If they are made for OpenCode 1.x, you can keep them by naming your own 1.x in the `cliPath` setting."),
	}
	if client == relay.Terminal {
		hold.Remedy = lang.Sprintf("To go on without them, run this again or set %s=1. "+
			"If they are made for OpenCode 1.x, you can keep them by naming your own 1.x in ORA_OPENCODE_BIN.", goWithoutVariable)
	}
	return hold
}

// digestOf tells apart files of the same name. It is the same for all that cannot be read.
func digestOf(path string) string {
	content, _ := config.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

// firstTime reports whether the user has yet to be told about key, and notes that they now are.
func (l *Launcher) firstTime(key ...string) bool {
	name := fmt.Sprintf("%.12x", sha256.Sum256([]byte(strings.Join(key, "\x00"))))
	if _, told := l.told.LoadOrStore(name, true); told {
		return false
	}
	folder := filepath.Join(l.StateDir, "told")
	_ = os.MkdirAll(folder, 0o700) // Without the folder, each process tells them once.
	mark, err := os.OpenFile(filepath.Join(folder, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		mark.Close()
	}
	return !errors.Is(err, fs.ErrExist)
}

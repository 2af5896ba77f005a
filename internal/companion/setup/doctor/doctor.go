// Package doctor checks that OpenCode is ready for a chat, the way the plugin
// would run it, and says how to mend what is not. It sends no prompt, so it
// cannot tell whether a provider accepts a key.
//
// A [Report] is safe to paste into a bug report: it names files, providers and
// settings, and holds no value from a config or a login.
package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Name identifies a check.
type Name string

// The checks, in the order of a report.
const (
	Binary      Name = "binary"
	Config      Name = "config"
	Server      Name = "server"
	Credentials Name = "credentials"
	Model       Name = "model"
	Database    Name = "database"
	Logs        Name = "logs"
	Channel     Name = "channel"
)

// Status is how a check came out.
type Status string

// A check is skipped if another's failure leaves nothing to look at.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// Check is one finding. Every warning and failure has a Mend.
type Check struct {
	Name    Name     `json:"name"`
	Status  Status   `json:"status"`
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	Mend    string   `json:"mend,omitempty"`
}

// Report holds every check, once.
type Report struct {
	OK        bool    `json:"ok"` // no check failed
	Version   string  `json:"version"`
	Platform  string  `json:"platform"`
	Workspace string  `json:"workspace"`
	Checks    []Check `json:"checks"`
	// Models are those on offer.
	Models []discovery.Model `json:"-"`
}

// Check returns the check of that name.
func (r Report) Check(name Name) Check {
	return r.Checks[slices.IndexFunc(r.Checks, func(c Check) bool { return c.Name == name })]
}

// Run examines the launcher's OpenCode in the workspace dir, which must exist.
func Run(ctx context.Context, launcher *opencode.Launcher, dir string) Report {
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	f := examine(ctx, launcher, dir)
	scrub := scrubber(launcher.Env)
	report := Report{OK: true, Version: product.Version, Platform: runtime.GOOS + "/" + runtime.GOARCH, Workspace: scrub(dir), Models: f.models}
	for _, step := range []struct {
		name  Name
		judge func() Check
	}{
		{Binary, f.binary}, {Config, f.config}, {Server, f.server}, {Credentials, f.credentials},
		{Model, f.model}, {Database, f.database}, {Logs, f.logs}, {Channel, f.channel},
	} {
		check := skipped("there is no OpenCode to run")
		if f.findErr == nil || step.name == Binary || step.name == Logs {
			check = step.judge()
		}
		check.Name, check.Summary, check.Mend = step.name, scrub(check.Summary), scrub(check.Mend)
		for i, detail := range check.Details {
			check.Details[i] = scrub(detail)
		}
		report.Checks = append(report.Checks, check)
		report.OK = report.OK && check.Status != Failed
	}
	return report
}

const hidden = "[hidden]"

var (
	secretName = regexp.MustCompile(`(?i)key|token|secret|password|credential|auth`)
	urlLogin   = regexp.MustCompile(`://[^/\s]+@`)
	keyShaped  = regexp.MustCompile(`\b(sk-|gh[pousr]_|github_pat_|xai-|gsk_|hf_|AKIA|AIza|eyJ)[\w.-]{12,}`)
)

// scrubber returns a function that takes secrets and the user's name out of text.
func scrubber(env environ.Env) func(string) string {
	const shortestSecret = 8
	var pairs []string
	for _, entry := range env {
		if name, value, _ := strings.Cut(entry, "="); secretName.MatchString(name) && len(value) >= shortestSecret {
			pairs = append(pairs, value, hidden)
		}
	}
	known := strings.NewReplacer(pairs...)
	home := strings.TrimRight(strings.ToValidUTF8(env.Home(), ""), `/\`)
	inHome := regexp.MustCompile(regexp.QuoteMeta(home) + `($|[/\\])`)
	return func(text string) string {
		text = opencode.Redact(known.Replace(text))
		text = urlLogin.ReplaceAllString(text, "://"+hidden+"@")
		text = keyShaped.ReplaceAllString(text, hidden)
		if home != "" {
			text = inHome.ReplaceAllString(text, "~${1}")
		}
		return text
	}
}

const (
	startLimit = time.Minute
	// oraTimeout is how long Ora waits for the answer to initialize.
	oraTimeout = 15 * time.Second
)

// facts is what was seen, before it is judged.
type facts struct {
	launcher *opencode.Launcher

	cli        locate.CLI
	findErr    error
	installed  locate.CLI // the user's own, if cli is the bundled one
	generation opencode.Generation
	files      files

	started  time.Duration
	startErr error
	// opened is set if a session could be, which checking the channel needs.
	opened     bool
	channelErr error

	models   []discovery.Model
	faults   []config.Fault
	probeErr error // also if there was no start
}

func examine(ctx context.Context, launcher *opencode.Launcher, dir string) *facts {
	f := &facts{launcher: launcher}
	// A remembered version would hide a wrapper whose program has gone.
	if cli, err := launcher.Find(ctx); err == nil {
		launcher.Finder.Forget(cli)
	}
	// The files are read first, since starting may change the database.
	if f.files, f.findErr = opencode.ReadConfig(ctx, launcher, dir, readFiles); f.findErr != nil {
		return f
	}
	f.cli, f.findErr = launcher.Find(ctx)
	f.generation = launcher.GenerationOf(f.cli)
	if f.cli.Source == locate.Bundled {
		machine := &locate.Finder{Env: launcher.Env, StateDir: launcher.StateDir, Spawner: launcher.Spawner}
		f.installed, _ = machine.Find(ctx, "")
	}
	f.startErr = f.tryStart(ctx, dir)
	f.probeErr = f.startErr
	if f.startErr == nil {
		f.models, f.faults, f.probeErr = probe.Ask(ctx, launcher, dir)
	}
	return f
}

// tryStart starts the CLI as a chat does. Unlike a probe, it always opens the real database.
func (f *facts) tryStart(ctx context.Context, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	begun := time.Now()
	process, err := f.launcher.Start(ctx, opencode.Options{Dir: dir, NoMCP: true, Watched: true})
	if err != nil {
		return err
	}
	f.started = time.Since(begun)
	defer process.Stop(2 * time.Second)
	if process.Offers("list") {
		if err := process.Call(ctx, acp.MethodSessionList, struct{}{}, nil); err != nil {
			return fmt.Errorf("OpenCode starts, but cannot list its sessions: %w", err)
		}
	}
	var session schema.SessionRef
	f.opened = process.Call(ctx, acp.MethodSessionNew, schema.InDir(dir, ""), &session) == nil
	if f.opened {
		f.channelErr = process.Driver.CheckChannel(ctx)
		_ = process.DeleteSession(ctx, dir, session.SessionID) // At worst an empty one stays in the history.
	}
	return nil
}

// files is what OpenCode's files say. It holds no secret.
type files struct {
	configs   []string // those that say something
	faults    []config.Fault
	logins    []string // by provider
	loginsErr error

	// model is the default that is in force, if modelConfig names it outright.
	model, modelConfig string

	tables      db.Tables
	databaseErr error
}

func readFiles(s config.Snapshot) (f files) {
	for _, document := range s.Documents {
		f.configs = append(f.configs, document.Path)
		if document.Fault != "" {
			f.faults = append(f.faults, config.Fault{Source: document.Path, Text: document.Fault})
		}
	}
	if model, path := s.DefaultModel(); !strings.Contains(model, "{") {
		f.model, f.modelConfig = model, path
	}
	logins, _ := s.Rules.Logins(s.Env) // Its error is the database's.
	for _, login := range logins.List {
		if login.Provider != "" && !slices.Contains(f.logins, login.Provider) {
			f.logins = append(f.logins, login.Provider)
		}
	}
	slices.Sort(f.logins)
	f.loginsErr = logins.Fault
	f.tables, f.databaseErr = db.ReadTables(s.Env)
	return f
}

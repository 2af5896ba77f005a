// Package v1 is OpenCode 1.x: one process that also serves HTTP, and stops
// cleanly when its stdin closes.
package v1

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/relay"
)

// Generation returns all that is particular to 1.x.
func Generation() opencode.Generation {
	return opencode.Generation{
		Config:     rules{},
		Database:   rules{},
		Probe:      rules{},
		Import:     rules{},
		Agents:     rules{},
		NewDriver:  func(*opencode.Launcher, locate.CLI) opencode.Driver { return &driver{} },
		MaxMessage: relay.MaxQueued,
	}
}

// rules is what holds for every process.
type rules struct{}

func (rules) CanOpen(tables db.Tables) bool { return len(tables) == 0 || tables.OfV1() }

func (rules) FailedToOpen(stderr string) bool {
	return strings.Contains(stderr, "has no session table")
}

func (rules) Skew(tables db.Tables) string {
	switch {
	case tables.OfV2() && !tables.OfV1():
		return "OpenCode 2.x made it and this 1.x cannot open it, so chats go to a private database and history is not shared"
	case tables.OfV2():
		return "OpenCode 2.x has migrated it, and this 1.x does not see the chats and logins made there"
	}
	return ""
}

func (rules) ListedSubagents(environ.Env) (map[string]string, error) { return nil, nil }

// NeedsDatabase is true only for a login to OpenCode's console, which adds providers.
func (rules) NeedsDatabase(env environ.Env) bool {
	console, _ := db.ConsoleLogin(env)
	return console != ""
}

func (rules) LacksModels(*acp.Error) bool { return false }

func (rules) Revisions([]string) (time.Duration, bool) { return 0, false }

// ReportFaults has nothing to do: V1 refuses to start on a broken config.
func (rules) ReportFaults(*opencode.Options, func(config.Fault)) {}

func (rules) Layout(env environ.Env, dir string) config.Layout {
	l := config.Layout{
		Files:     []string{filepath.Join(config.UserFolder(env), "config.json")},
		Catalogue: cmp.Or(config.Resolve(dir, env.Get("OPENCODE_MODELS_PATH")), filepath.Join(env.CacheHome(), "opencode", "models.json")),
	}
	l.AddFolder(config.UserFolder(env))
	l.AddProject(env, dir, func(folder string) bool {
		_, err := os.Lstat(filepath.Join(folder, ".git"))
		return err == nil
	})
	l.AddFolder(filepath.Join(env.Home(), ".opencode"))
	l.AddFolder(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")))
	l.AddFolder(config.ManagedFolder(env))
	return l
}

// Precedence has the innermost of the project's files win, but the outermost of
// its .opencode folders.
func (r rules) Precedence(env environ.Env, dir string) (global, others []string) {
	project := r.Layout(env, dir).Project
	dotFolders := config.DotFolders(append(project, env.Home()))
	slices.Reverse(project)
	user := config.UserFolder(env)
	return append([]string{filepath.Join(user, "config.json")}, config.FilesIn(user)...), slices.Concat(
		[]string{config.Resolve(dir, env.Get("OPENCODE_CONFIG"))},
		config.FilesIn(project...),
		config.FilesIn(dotFolders...),
		config.FilesIn(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR"))),
	)
}

// Logins are in a file of their own, apart from the one to OpenCode's console.
func (rules) Logins(env environ.Env) (logins config.Logins, err error) {
	source := "OPENCODE_AUTH_CONTENT"
	content := []byte(env.Get(source))
	if len(content) == 0 {
		source = filepath.Join(db.Folder(env), "auth.json")
		content, err = config.ReadFile(source)
	}
	content = bytes.TrimSpace(config.DecodeText(content))
	verdict := rawjson.Scan(content, func(provider string, login rawjson.Value) {
		logins.List = append(logins.List, db.Login{Provider: strings.Clone(provider), Fields: []string{string(login)}})
	})
	if err != nil {
		logins.Fault = errors.New(source + ": it cannot be read")
	} else if verdict == rawjson.Invalid && len(content) > 0 {
		logins.Fault = errors.New(source + ": it is not valid JSON")
	}

	console, err := db.ConsoleLogin(env)
	if console != "" {
		logins.List = append(logins.List, db.Login{Fields: []string{console}})
	}
	return logins, err
}

func (rules) DisabledServer() rawjson.Value { return rawjson.Value(`{"enabled":false}`) }

// AgentSection is an older name for "agent", which V1 merges in after that.
func (rules) AgentSection() string { return "mode" }

// listedAgent is an entry of GET /agent.
type listedAgent struct {
	Name       string   `json:"name"`
	Mode       string   `json:"mode"`
	Hidden     bool     `json:"hidden"`
	Model      modelRef `json:"model"`
	Permission []struct {
		Permission string `json:"permission"`
		Pattern    string `json:"pattern"`
		Action     string `json:"action"`
	} `json:"permission"`
}

func (r rules) ListAgents(ctx context.Context, l *opencode.Launcher, _ locate.CLI, dir string) (agents []opencode.Agent, err error) {
	p, err := l.Start(ctx, opencode.Options{Dir: dir, NoHistory: !r.NeedsDatabase(l.Env), NoMCP: true})
	if err != nil {
		return nil, err
	}
	defer p.Stop(time.Second)
	d, ok := p.Driver.(*driver)
	if !ok {
		return nil, fmt.Errorf("OpenCode was replaced by version %s meanwhile", p.CLI.Version)
	}
	var listed []listedAgent
	err = d.server.call(ctx, http.MethodGet, "/agent", dir, nil, &listed)
	for _, a := range listed {
		agent := opencode.Agent{Name: a.Name, Internal: a.Hidden && a.Mode == "primary"}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permission {
			agent.Rules = append(agent.Rules, config.Permission{Tool: rule.Permission, Pattern: rule.Pattern, Denied: rule.Action == "deny"})
		}
		agents = append(agents, agent)
	}
	return agents, err
}

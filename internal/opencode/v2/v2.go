// Package v2 is OpenCode 2.x: a front with a private server of its own behind it.
// It refuses flags, and leaves its commands running unless it is signalled.
package v2

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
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
)

// standalone keeps a subcommand from starting V2's service, which would outlive us.
const standalone = "--standalone"

// Generation returns all that is particular to 2.x.
func Generation() opencode.Generation {
	return opencode.Generation{
		Config:     rules{},
		Database:   rules{},
		Probe:      rules{},
		Import:     rules{},
		Agents:     rules{},
		NewDriver:  newDriver,
		MaxMessage: 32<<20 - 1<<10, // V2 exits at 32 MiB.
	}
}

// rules is what holds for every process.
type rules struct{}

func (rules) CanOpen(db.Tables) bool { return true }

func (rules) FailedToOpen(string) bool { return false }

func (rules) Skew(tables db.Tables) string {
	if tables.OfV1() && !tables.OfV2() {
		return "OpenCode 1.x made it, and this 2.x migrates it as it starts; 1.x will not see the chats made from then on"
	}
	return ""
}

func (rules) ListedSubagents(env environ.Env) (map[string]string, error) { return db.Parents(env) }

func (rules) NeedsDatabase(environ.Env) bool { return true }

func (rules) LacksModels(refusal *acp.Error) bool {
	return strings.Contains(string(refusal.Data), "CatalogNotReady")
}

// Revisions come from local servers that V2 asks for their models in the
// background, giving each request a second.
func (rules) Revisions(providers []string) (time.Duration, bool) {
	return 1500 * time.Millisecond, slices.ContainsFunc(providers, func(provider string) bool {
		return provider == "lmstudio" || provider == "ollama" || provider == "vllm"
	})
}

func (rules) Layout(env environ.Env, dir string) config.Layout {
	l := config.Layout{Catalogue: config.Resolve(dir, env.Get("OPENCODE_MODELS_PATH"))}
	l.AddFolder(config.ManagedFolder(env))
	l.AddFolder(globalFolder(env, dir))
	l.AddProject(env, dir, func(string) bool { return false })
	return l
}

// globalFolder lets OPENCODE_CONFIG_DIR replace the user's folder, where V1 reads both.
func globalFolder(env environ.Env, dir string) string {
	return cmp.Or(config.Resolve(dir, env.Get("OPENCODE_CONFIG_DIR")), config.UserFolder(env))
}

func (r rules) Precedence(env environ.Env, dir string) (global, others []string) {
	project := r.Layout(env, dir).Project
	slices.Reverse(project)
	return config.FilesIn(globalFolder(env, dir)), slices.Concat(
		[]string{config.Resolve(dir, env.Get("OPENCODE_CONFIG"))},
		config.FilesIn(project...),
		config.FilesIn(config.DotFolders(project)...),
	)
}

func (rules) Logins(env environ.Env) (config.Logins, error) {
	list, err := db.Logins(env)
	return config.Logins{List: list}, err
}

// DisabledServer is a whole entry, because V2 skips a partial one.
func (rules) DisabledServer() rawjson.Value {
	return rawjson.Value(`{"type":"local","command":["disabled"],"enabled":false}`)
}

func (rules) AgentSection() string { return "agent" }

// listAttempts covers V2 giving up on its own start, as it does after five
// seconds on a busy machine.
const listAttempts = 4

// listedAgent is an entry of `opencode debug agents`.
type listedAgent struct {
	ID          string   `json:"id"`
	Mode        string   `json:"mode"`
	Hidden      bool     `json:"hidden"`
	Model       modelRef `json:"model"`
	Permissions []struct {
		Action   string `json:"action"`
		Resource string `json:"resource"`
		Effect   string `json:"effect"`
	} `json:"permissions"`
}

func (rules) ListAgents(ctx context.Context, l *opencode.Launcher, cli locate.CLI, dir string) (agents []opencode.Agent, err error) {
	list := opencode.Subcommand{
		Options: opencode.Options{Dir: dir, NoHistory: true, NoMCP: true},
		Args:    []string{"debug", "agents", standalone},
	}
	var listed []listedAgent
	for range listAttempts {
		err = l.Run(ctx, cli, list, func(stdout io.Reader) error { return json.NewDecoder(stdout).Decode(&listed) })
		if err == nil || !strings.Contains(err.Error(), "did not finish activating") {
			break
		}
	}
	for _, a := range listed {
		agent := opencode.Agent{Name: a.ID, Internal: a.Hidden && a.Mode == "primary"}
		if a.Model.Provider != "" {
			agent.Model = a.Model.Provider + "/" + a.Model.ID
		}
		for _, rule := range a.Permissions {
			agent.Rules = append(agent.Rules, config.Permission{Tool: rule.Action, Pattern: rule.Resource, Denied: rule.Effect == "deny"})
		}
		agents = append(agents, agent)
	}
	return agents, err
}

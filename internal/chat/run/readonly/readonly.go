// Package readonly runs a prompt that can change nothing, and read only those files of
// its workspace that are no secrets.
//
// The model gets none of OpenCode's tools. Those judge a path by its text, and their
// searches pass every read rule by (1.19.5, 2.2.5). It gets three of ours instead, over MCP.
// This confines the model. It does not confine plugins, which are programs that the config
// has asked to run.
package readonly

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/chat/run"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/secrets"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Request is a [run.Request] for a model that can only read. Its Agent may name an agent or a
// subagent, such as "explore", whose prompt, model and read rules are then used. Check the name
// first: an unknown one is taken for a new, plain agent. Permit, Configure, NoInstructions,
// Server and Prepare are not used.
type Request struct {
	run.Request
	// ToolsDir is where the model's relative paths begin, if not in Dir.
	ToolsDir string
	// Mirror, if set, has the config that OpenCode loads in place of Dir's.
	Mirror *config.Mirror
	// Proposals are configs that OpenCode does not load. What they keep from a chat is withheld all the same.
	Proposals []config.Proposal
	// Compose, if set, returns the prompt, and may add paths to the rules. An error ends the run.
	Compose func(opencode.Limits, *secrets.Rules) (string, error)
}

// errInstructions ends a run that has sent nothing, and must start again without instruction files.
var errInstructions = errors.New("an instruction file is withheld")

// Prompt is [run.Prompt] for a model that can only read, within the repository around request.Dir.
// It sends nothing until OpenCode has told the user's rules.
func Prompt(ctx context.Context, launcher *opencode.Launcher, request Request) (run.Result, error) {
	dir, err := filepath.EvalSymlinks(request.Dir)
	if err != nil {
		return run.Result{}, err
	}
	r := &reader{Request: request, launcher: launcher, dir: dir}
	r.Dir = dir
	if r.Mirror != nil {
		r.Dir = r.Mirror.At(dir)
	}
	if r.snapshot, err = opencode.ReadConfig(ctx, launcher, r.Dir, config.Keep); err != nil {
		return run.Result{}, err
	}
	entry, stop, err := toolbox{cmp.Or(r.ToolsDir, dir), r.Mirror, r.policy}.serve()
	if err != nil {
		return run.Result{}, err
	}
	defer stop()

	// A plain agent gets a name that no config can know.
	r.plain = r.Agent == ""
	r.Agent = cmp.Or(r.Agent, "read-only-"+strings.ToLower(rand.Text()[:8]))
	r.Permit = nil
	r.Gate.Off = true
	r.Server = ServerName
	r.Prepare = r.prepare
	r.Configure = func(inline rawjson.Value) rawjson.Value {
		return r.propose(confine(inline, r.Agent, r.snapshot)).With(rawjson.Encode(entry), "mcp", ServerName)
	}
	r.checkInstructions(ctx, secrets.Rules{})
	result, err := run.Prompt(ctx, launcher, r.Request.Request)
	if errors.Is(err, errInstructions) {
		return run.Prompt(ctx, launcher, r.Request.Request)
	}
	return result, err
}

// reader is one read-only run.
type reader struct {
	Request
	launcher *opencode.Launcher
	// dir is the real workspace, where Request.Dir may be its mirror.
	dir string
	// plain is set if the agent is one that we have made up.
	plain    bool
	snapshot config.Snapshot
	rules    atomic.Pointer[secrets.Rules]
}

func (r *reader) policy() (*secrets.Policy, error) {
	rules := r.rules.Load()
	if rules == nil {
		return nil, errWithheld
	}
	return secrets.New(r.launcher, r.dir, *rules), nil
}

// checkInstructions reports whether the run has just lost its instruction files.
func (r *reader) checkInstructions(ctx context.Context, rules secrets.Rules) bool {
	if r.NoInstructions {
		return false
	}
	warning := checkInstructions(ctx, r.snapshot, secrets.New(r.launcher, r.dir, rules), r.Mirror)
	r.NoInstructions = warning != ""
	if r.NoInstructions && r.OnEvent != nil {
		r.OnEvent(&event.Notice{Level: event.Warning, Title: warning})
	}
	return r.NoInstructions
}

func (r *reader) prepare(ctx context.Context, p *opencode.Process, opened *event.Opened) (string, error) {
	rules, err := r.askRules(ctx, p, opened.Session)
	if err != nil {
		return "", lang.Errorf(
			"nothing was sent, because OpenCode did not tell which files your rules keep from models (%w): run %s",
			err, self.Command("doctor"))
	}
	if r.checkInstructions(ctx, rules) {
		return "", errInstructions
	}
	prompt := r.Prompt
	if r.Compose != nil {
		limits, _ := p.Backend.Limits(ctx, opencode.Session{ID: opened.Session, Dir: r.Dir}) // They are then unknown.
		prompt, err = r.Compose(limits[opened.Model], &rules)
	}
	r.rules.Store(&rules)
	return prompt, err
}

func (r *reader) askRules(ctx context.Context, p *opencode.Process, session string) (secrets.Rules, error) {
	agents, err := p.Backend.Agents(ctx, opencode.Session{ID: session, Dir: r.Dir})
	if err != nil {
		return secrets.Rules{}, err
	}
	// What we have added to the config is none of the user's rules.
	agents = slices.DeleteFunc(agents, func(a opencode.Agent) bool { return a.Name == r.Agent && r.plain })
	for i, agent := range agents {
		agents[i].Rules = slices.DeleteFunc(agent.Rules, func(rule config.Permission) bool {
			return rule.Tool == anyTool
		})
	}
	chatAgents := []string{"", "build", r.Agent}
	if i := slices.IndexFunc(agents, func(a opencode.Agent) bool { return a.Primary }); i >= 0 {
		chatAgents = append(chatAgents, agents[i].Name)
	}
	for _, proposal := range r.Proposals {
		chatAgents = append(chatAgents, proposal.DefaultAgent)
	}
	named := slices.Clone(chatAgents)
	for name, proposed := range r.proposedRules() {
		if !slices.ContainsFunc(agents, func(a opencode.Agent) bool { return a.Name == name }) {
			return secrets.Rules{}, lang.Errorf("it did not take the rules in the commits under review")
		}
		if slices.Contains(chatAgents, proposed.Agent) {
			named = append(named, name)
		}
	}
	return secrets.RulesOf(agents, r.snapshot.Rules.RuleBase(r.dir), named...)
}

// proposedRules yields each set of rules in the proposals, with the name of an agent to hold it.
func (r *reader) proposedRules() iter.Seq2[string, config.ProposedRules] {
	return func(yield func(string, config.ProposedRules) bool) {
		for i, proposal := range r.Proposals {
			for j, rules := range proposal.Rules {
				if !yield(fmt.Sprintf("%s-proposed-%d-%d", product.Name, i, j), rules) {
					return
				}
			}
		}
	}
}

// propose has OpenCode resolve the proposed rules, as those of agents that nobody uses.
func (r *reader) propose(inline rawjson.Value) rawjson.Value {
	for name, rules := range r.proposedRules() {
		section := "agent"
		if rules.Key == "permissions" {
			section = "agents"
		}
		inline = inline.With(rawjson.Value(`{"mode":"subagent","hidden":true}`).With(rules.Value, rules.Key),
			section, name)
	}
	return inline
}

const anyTool = "*?*"

// permission is an allow-list, since a list of denials misses subagents and the tools of MCP
// servers and plugins. Its keys are spelt oddly because a key that the user's config also has,
// such as "*", would keep its place there, ahead of whatever that allows.
const permission = `{"` + anyTool + `":"deny","` + ServerName + `_read *":"allow","` + ServerName +
	`_grep *":"allow","` + ServerName + `_glob *":"allow"}`

// confine edits an inline config so that the named agent is a primary one that has our
// tools and no others, whatever the user's config allows. It keeps its prompt and model.
// The user's MCP servers are switched off.
func confine(inline rawjson.Value, name string, snapshot config.Snapshot) rawjson.Value {
	for _, section := range []string{"agents", "mode"} {
		if rivals := inline.Get(section); rivals.Get(name) != nil {
			inline = inline.With(rivals.Without(name), section)
		}
	}
	section := snapshot.Rules.AgentSection()
	return snapshot.DisableServers(inline).
		With(rawjson.Encode("primary"), section, name, "mode").
		With(rawjson.Value("false"), section, name, "hidden").
		With(rawjson.Value(permission), section, name, "permission")
}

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
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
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

// Config describes a [Reader].
type Config struct {
	// Dir is the workspace. ToolsDir is where the model's relative paths begin, if not there.
	Dir, ToolsDir string
	// Agent may name an agent or a subagent, such as "explore", whose prompt, model and read rules are
	// then used. Check the name first: an unknown one is taken for a new, plain agent.
	Agent string
	// Mirror, if set, has the config that OpenCode loads in place of Dir's.
	Mirror *config.Mirror
	// Proposals are configs that OpenCode does not load. What they keep from a chat is withheld all the same.
	Proposals []config.Proposal
	// Beside, if set, is a chat's OpenCode. It is used unless one of the above, or an instruction file
	// that is withheld, takes a config of our own.
	Beside *run.Host
}

// Compose returns a prompt, and may add paths to the rules. An error ends the run.
type Compose func(opencode.Limits, *secrets.Rules) (string, error)

// errInstructions ends a run that has sent nothing, and must start again without instruction files.
var errInstructions = errors.New("an instruction file is withheld")

// A Reader runs prompts, all in one OpenCode, for a model that can only read within the repository
// around a folder. It is safe for concurrent use.
type Reader struct {
	Config
	launcher *opencode.Launcher
	// loaded is the folder that OpenCode works in: Dir, or its mirror.
	loaded string
	// plain is set if the agent is one that we have made up.
	plain     bool
	server    serverEntry
	stopTools func()
	rules     atomic.Pointer[secrets.Rules]

	mu sync.Mutex
	// hosts has our own, by whether they go without instruction files.
	hosts map[bool]*run.Host
}

// Open returns a Reader, which must be closed. It starts no process.
func Open(launcher *opencode.Launcher, c Config) (r *Reader, err error) {
	if c.Dir, err = realpath.Of(c.Dir); err != nil {
		return nil, err
	}
	r = &Reader{Config: c, launcher: launcher, loaded: c.Dir, plain: c.Agent == "", hosts: map[bool]*run.Host{}}
	if c.Mirror != nil {
		r.loaded = c.Mirror.At(c.Dir)
	}
	if !r.plain || c.Mirror != nil || c.Proposals != nil {
		r.Beside = nil
	}
	// A plain agent gets a name that no config can know.
	r.Agent = cmp.Or(c.Agent, "read-only-"+strings.ToLower(rand.Text()[:8]))
	r.server, r.stopTools, err = toolbox{cmp.Or(c.ToolsDir, c.Dir), c.Mirror, r.policy}.serve()
	return r, err
}

// Close returns when its processes are gone. No prompt may be running.
func (r *Reader) Close() {
	for _, host := range r.hosts {
		host.Close()
	}
	r.stopTools()
}

// Prompt is [run.Prompt] in a session that is thrown away. It sends nothing until OpenCode has told the
// user's rules. Of the request, only Title, Model, Variant, FollowUp, Check and OnEvent count.
func (r *Reader) Prompt(ctx context.Context, request run.Request, compose Compose) (run.Result, error) {
	snapshot, err := opencode.ReadConfig(ctx, r.launcher, r.loaded, config.Keep)
	if err != nil {
		return run.Result{}, err
	}
	// withheld says why the model must do without instruction files, or is "".
	withheld := func(rules secrets.Rules) string {
		return checkInstructions(ctx, snapshot, secrets.New(r.launcher, r.Dir, rules), r.Mirror)
	}
	warning := withheld(*cmp.Or(r.rules.Load(), &secrets.Rules{}))
	request.Prepare = func(ctx context.Context, p *opencode.Process, opened *event.Opened) (string, error) {
		session := opencode.Session{ID: opened.Session, Dir: r.loaded}
		rules, err := r.askRules(ctx, p, session, snapshot)
		if err != nil {
			return "", lang.Errorf(
				"nothing was sent, because OpenCode did not tell which files your rules keep from models (%w): run %s",
				err, self.Command("doctor"))
		}
		if warning == "" {
			if warning = withheld(rules); warning != "" {
				return "", errInstructions
			}
		} else if request.OnEvent != nil {
			request.OnEvent(&event.Notice{Level: event.Warning, Title: warning})
		}
		limits, _ := p.Backend.Limits(ctx, session) // They are then unknown.
		prompt, err := compose(limits[opened.Model], &rules)
		r.rules.Store(&rules)
		return prompt, err
	}
	for {
		result, err := run.Prompt(ctx, r.launcher, r.confined(request, snapshot, warning != ""))
		if !errors.Is(err, errInstructions) {
			return result, err
		}
	}
}

// confined returns the request with a host on which the model has our tools, and no others.
func (r *Reader) confined(request run.Request, snapshot config.Snapshot, noInstructions bool) run.Request {
	request.Throwaway = true
	request.Gate.Off = true
	if r.Beside != nil && !noInstructions {
		request.Host = r.Beside
		request.Dir = r.Beside.Dir
		request.Tools = &opencode.ToolServer{Name: ServerName, URL: r.server.URL, Headers: r.server.Headers}
		request.Agent = "build" // The user's default agent may be one that only plans.
		request.AgentOptional = true
		return request
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hosts[noInstructions] == nil {
		options := opencode.Options{Dir: r.loaded, NoInstructions: noInstructions, NoTools: true}
		options.Configure = func(inline rawjson.Value) rawjson.Value {
			return r.propose(confine(inline, r.Agent, snapshot)).With(rawjson.Encode(r.server), "mcp", ServerName)
		}
		r.hosts[noInstructions] = run.NewHost(r.launcher, options, request.Gate)
	}
	request.Host = r.hosts[noInstructions]
	request.Dir = r.loaded
	request.Agent = r.Agent
	request.Server = ServerName
	return request
}

func (r *Reader) policy() (*secrets.Policy, error) {
	rules := r.rules.Load()
	if rules == nil {
		return nil, errWithheld
	}
	return secrets.New(r.launcher, r.Dir, *rules), nil
}

func (r *Reader) askRules(
	ctx context.Context, p *opencode.Process, session opencode.Session, snapshot config.Snapshot,
) (secrets.Rules, error) {
	agents, err := p.Backend.Agents(ctx, session)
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
	return secrets.RulesOf(agents, snapshot.Rules.RuleBase(r.Dir), named...)
}

// proposedRules yields each set of rules in the proposals, with the name of an agent to hold it.
func (r *Reader) proposedRules() iter.Seq2[string, config.ProposedRules] {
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
func (r *Reader) propose(inline rawjson.Value) rawjson.Value {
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
		With(rawjson.Value("true"), section, "title", "disable"). // Nobody would see what had been paid for.
		With(rawjson.Encode("primary"), section, name, "mode").
		With(rawjson.Value("false"), section, name, "hidden").
		With(rawjson.Value(permission), section, name, "permission")
}

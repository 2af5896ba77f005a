// Package config reads what OpenCode would read for one workspace: its config
// files, plugins and logins. A [Snapshot] keeps no secret.
//
// Everything is read through [Read], which gives up on a folder that does not
// answer, because nothing can interrupt a read of a dead mount.
package config

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// Rules is how one generation of OpenCode finds and understands its config.
type Rules interface {
	// Layout says where it looks for the workspace dir.
	Layout(env environ.Env, dir string) Layout
	// Precedence returns the user's config files for dir, which need not exist.
	// Each overrides those before it. The global ones apply in every workspace
	// and come first; the last two of them are opencode.json and opencode.jsonc.
	Precedence(env environ.Env, dir string) (global, others []string)
	// Instructions returns the files that it sends to a model although no config names them, and
	// the folders from which it matches those that one does. Dir has no symbolic links.
	Instructions(env environ.Env, dir string) (files, folders []string)
	// Logins returns the user's logins. The error is the database's.
	Logins(env environ.Env) (Logins, error)
	// DisabledServer is the entry that switches an MCP server off.
	DisabledServer() rawjson.Value
	// RuleBase returns the folder from which the relative paths in its rules for dir begin.
	RuleBase(dir string) string
	// AgentSection is the key of the config under which an agent's rules win.
	AgentSection() string
}

// Logins are the accounts that the user has given OpenCode.
type Logins struct {
	List []Login
	// Fault says why the file that holds them cannot be used, if so.
	Fault error
}

// A Login is the user's account with a provider.
type Login struct {
	Provider string // "" for the login to OpenCode's console
	// Value is what is stored about it. It holds the secret.
	Value rawjson.Value
}

// LoginsVariable holds logins that OpenCode 1.x takes in place of those in its file.
const LoginsVariable = "OPENCODE_AUTH_CONTENT"

// LoginsInFile returns the logins of OpenCode 1.x, and the file or the variable that holds them.
func LoginsInFile(env environ.Env) (logins Logins, source string) {
	source = LoginsVariable
	content := []byte(env.Get(source))
	if len(content) == 0 {
		source = filepath.Join(db.Folder(env), "auth.json")
		var err error
		if content, err = ReadFile(source); err != nil {
			return Logins{Fault: lang.Errorf("%s: it cannot be read", source)}, source
		}
	}
	content = bytes.TrimSpace(DecodeText(content))
	verdict := rawjson.Scan(content, func(provider string, login rawjson.Value) {
		logins.List = append(logins.List, Login{Provider: strings.Clone(provider), Value: login})
	})
	if verdict == rawjson.Invalid && len(content) > 0 {
		logins.Fault = lang.Errorf("%s: it is not valid JSON", source)
	}
	return logins, source
}

// A Workspace is a folder as one CLI sees it.
type Workspace struct {
	Dir   string
	Env   environ.Env
	CLI   locate.CLI
	Rules Rules
}

// A Snapshot is a workspace's config at one moment. Call those of its methods
// that look at the disk from within [Read].
type Snapshot struct {
	Workspace
	Layout
	// Documents are the configs that say something, the environment's included.
	Documents []Document
}

// Read takes a snapshot of w, and returns what use makes of it. After a time
// limit it gives up on both.
func Read[T any](ctx context.Context, w Workspace, use func(Snapshot) T) (T, error) {
	return fromDisk(ctx, w.Dir, func() T {
		s := Snapshot{Workspace: w, Layout: w.Rules.Layout(w.Env, w.Dir)}
		for _, path := range s.Files {
			s.Documents = append(s.Documents, readConfig(path))
		}
		inline := parseConfig(strings.NewReader(w.Env.Get(InlineVariable)))
		inline.Path = InlineVariable
		s.Documents = slices.DeleteFunc(append(s.Documents, inline), func(d Document) bool { return d.digest == "" })
		return use(s)
	})
}

// LoggedIn returns the providers that have a login, in order.
func (s Snapshot) LoggedIn() (providers []string) {
	logins, _ := s.Rules.Logins(s.Env) // The doctor reports a database that cannot be read.
	for _, login := range logins.List {
		if login.Provider != "" {
			providers = append(providers, login.Provider)
		}
	}
	slices.Sort(providers)
	return slices.Compact(providers)
}

// Keep is the use of [Read] for a caller that needs no more of the disk.
func Keep(s Snapshot) Snapshot { return s }

// InlineVariable holds a config that OpenCode applies on top of the user's files.
const InlineVariable = "OPENCODE_CONFIG_CONTENT"

// EditInline returns env with that config changed by edit, which is given what
// the user has put there.
func EditInline(env environ.Env, edit func(rawjson.Value) rawjson.Value) (environ.Env, error) {
	inline, err := hujson.Minimize([]byte(cmp.Or(strings.TrimSpace(env.Get(InlineVariable)), "{}") + "\n"))
	if err != nil {
		return nil, lang.Errorf("%s is not valid JSON, so nothing can be added to it: %w", InlineVariable, err)
	}
	return env.With(InlineVariable, string(edit(inline))), nil
}

// AppendInline returns env with an entry added to the end of a list in that config.
func AppendInline(env environ.Env, key, entry string) (environ.Env, error) {
	return EditInline(env, func(inline rawjson.Value) rawjson.Value {
		entries := schema.Read[[]any](json.RawMessage(inline.Get(key)))
		return inline.With(rawjson.Encode(append(entries, entry)), key)
	})
}

// TryInline is [EditInline], but leaves a config that cannot be edited for the CLI to deal with.
func TryInline(env environ.Env, edit func(rawjson.Value) rawjson.Value) environ.Env {
	if edited, err := EditInline(env, edit); err == nil {
		return edited
	}
	return env
}

// WithoutSnapshots returns env with OpenCode's own record of files switched off. It is slow, copies
// withheld files too, and does not keep the very bytes.
func WithoutSnapshots(env environ.Env) environ.Env {
	return TryInline(env, func(inline rawjson.Value) rawjson.Value {
		return inline.Without("snapshots").With(rawjson.Value("false"), "snapshot")
	})
}

// WithoutServers returns env with every MCP server switched off.
func (s Snapshot) WithoutServers(env environ.Env) environ.Env {
	if slices.ContainsFunc(s.Documents, func(d Document) bool { return len(d.MCPServers) > 0 }) {
		return TryInline(env, s.DisableServers)
	}
	return env
}

// DisableServers is an edit for [EditInline] that switches every MCP server off.
func (s Snapshot) DisableServers(inline rawjson.Value) rawjson.Value {
	for _, d := range s.Documents {
		for _, name := range d.MCPServers {
			if nested := inline.Get("mcp", "servers"); nested.Get(name).IsObject() {
				inline = inline.With(nested.Without(name), "mcp", "servers")
			}
			inline = inline.With(s.Rules.DisabledServer(), "mcp", name)
		}
	}
	return inline
}

// InOrder returns the documents so that each overrides those before it.
func (s Snapshot) InOrder() []Document {
	global, others := s.Rules.Precedence(s.Env, s.Dir)
	order := slices.Concat(global, others, []string{InlineVariable}, FilesIn(ManagedFolder(s.Env)))
	return slices.SortedStableFunc(slices.Values(s.Documents), func(a, b Document) int {
		return slices.Index(order, a.Path) - slices.Index(order, b.Path)
	})
}

// referenced returns the files and folders that one of its documents pulls in.
func (s Snapshot) referenced(d Document) (paths []string) {
	base := Resolve(s.Dir, filepath.Dir(d.Path)) // The environment's config counts as being in the workspace.
	for _, reference := range d.references {
		paths = append(paths, Resolve(base, s.Env.TypedPath(reference)))
	}
	return paths
}

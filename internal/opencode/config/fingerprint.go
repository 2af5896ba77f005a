package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/rawjson"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

const (
	// pluginDepth reaches plugins/NAME/index.js.
	pluginDepth = 2
	// agentDepth reaches agents/GROUP/SUBGROUP/NAME.md.
	agentDepth = 3
)

// ModelsFingerprint returns text that changes whenever something that decides
// the models does: the CLI, its config, its plugins or its logins. What OpenCode
// writes in the course of starting and chatting does not count.
func (s Snapshot) ModelsFingerprint() string {
	sum := newFingerprint()
	sum.add("version", s.CLI.Version)
	sum.addFile(s.CLI.Path, 0)
	for _, d := range s.Documents {
		sum.add(d.Path, d.digest)
		base := Resolve(s.Dir, filepath.Dir(d.Path)) // The environment's config counts as being in the workspace.
		for _, reference := range d.references {
			sum.addFile(Resolve(base, s.Env.TypedPath(reference)), pluginDepth)
		}
	}
	sum.addFolders(s.Folders, pluginDepth, "plugin", "plugins")
	if s.Catalogue != "" { // By content, since V1 saves the same one again and again.
		sum.add(s.Catalogue, readDocument(s.Catalogue, digestOnly).digest)
	}
	logins, err := s.Rules.Logins(s.Env)
	sum.add("fault", fmt.Sprint(logins.Fault))
	for _, login := range logins.List {
		for i, field := range login.Fields {
			sum.add(fmt.Sprint(login.Provider, i), withoutAccessToken(rawjson.Value(field)))
		}
	}
	if err != nil { // Then any write to the database might have been a login.
		sum.addFile(db.Path(s.Env), 0)
		sum.addFile(db.Path(s.Env)+"-wal", 0)
	}
	return sum.String()
}

// withoutAccessToken leaves out the part of a login that chatting renews.
func withoutAccessToken(login rawjson.Value) string {
	if login.Get("type").Text() == "oauth" {
		login = login.Without("access").Without("expires")
	}
	return string(login)
}

// CommandsFingerprint changes when a command or a skill comes or goes.
func (s Snapshot) CommandsFingerprint() string {
	sum := newFingerprint()
	sum.addFolders(s.Folders, 1, "command", "commands", "skill", "skills")
	sum.addFolders(append(s.Project, s.Env.Home()), 0, ".claude/skills", ".agents/skills")
	return sum.String()
}

// AgentsFingerprint changes whenever something that decides the agents does.
func (s Snapshot) AgentsFingerprint() string {
	sum := newFingerprint()
	sum.add(s.Dir, s.ModelsFingerprint())
	sum.addFolders(s.Folders, agentDepth, agentFolders()...)
	return sum.String()
}

// agentFolders hold agents as Markdown files, within a config folder.
func agentFolders() []string { return []string{"agent", "agents", "mode", "modes"} }

// DefinesAgent reports whether the user's files define or change that agent.
func (s Snapshot) DefinesAgent(name string) bool {
	for _, folder := range s.Folders {
		for _, agents := range agentFolders() {
			if _, err := os.Stat(filepath.Join(folder, agents, name+".md")); err == nil {
				return true
			}
		}
	}
	return slices.ContainsFunc(s.Documents, func(d Document) bool { return slices.Contains(d.agents, name) })
}

type fingerprint struct{ hash.Hash }

func newFingerprint() fingerprint { return fingerprint{sha256.New()} }

func (f fingerprint) String() string { return hex.EncodeToString(f.Sum(nil)) }

// add takes in a named value. An empty one is like none.
func (f fingerprint) add(name, value string) {
	if value != "" {
		fmt.Fprintf(f, "%s\x00%s\x00", name, value)
	}
}

// addFile takes in the stamp of a file, or those of a folder down to depth.
func (f fingerprint) addFile(path string, depth int) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if !info.IsDir() || depth == 0 {
		f.add(path, stamp.Of(info))
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); name != "node_modules" && name[0] != '.' {
			f.addFile(filepath.Join(path, name), depth-1)
		}
	}
}

func (f fingerprint) addFolders(parents []string, depth int, names ...string) {
	for _, parent := range parents {
		for _, name := range names {
			f.addFile(filepath.Join(parent, name), depth)
		}
	}
}

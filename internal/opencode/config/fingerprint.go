package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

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
	s.addModelInputs(sum)
	return sum.String()
}

func (s Snapshot) addModelInputs(sum *fingerprint) {
	sum.add("version", s.CLI.Version)
	sum.addStamp(s.CLI.Path)
	for _, d := range s.Documents {
		sum.addDocument(d)
		for _, path := range s.referenced(d) {
			sum.addFile(path, pluginDepth)
		}
	}
	sum.addFolders(s.Folders, pluginDepth, "plugin", "plugins")
	if s.Catalogue != "" { // By content, since V1 saves the same one again and again.
		sum.add(s.Catalogue, readDigest(s.Catalogue).digest)
	}
	logins, err := s.Rules.Logins(s.Env)
	sum.add("fault", fmt.Sprint(logins.Fault))
	for _, login := range logins.List {
		sum.add(login.Provider, withoutAccessToken(login.Value))
	}
	if err != nil { // Then any write to the database might have been a login.
		sum.addStamp(db.Path(s.Env))
		sum.addStamp(db.Path(s.Env) + "-wal")
	}
}

// providerVariable matches the variables that may decide a list without a config or a plugin naming them:
// OpenCode's own, and the keys and addresses of all providers in its catalogue.
var providerVariable = regexp.MustCompile(
	`^(OPENCODE|AWS|AZURE|GOOGLE)_|KEY|TOKEN|SECRET|CREDENTIAL|_PAT$|URL|ENDPOINT|_HOST|` +
		`REGION|PROJECT|PRODUCT|LOCATION|ACCOUNT|RESOURCE_NAME|GATEWAY|PROXY`)

// ListKeys are the fingerprints of what decides the picker's models and its commands. They go
// by content and not by place, so that equal worktrees have equal keys.
type ListKeys struct {
	Models, Commands string
	// named are the variables that configs and plugins read.
	named []string
}

// Reads reports whether that variable may decide the lists.
func (k ListKeys) Reads(name string) bool {
	upper := strings.ToUpper(name)
	// The desktop gives each launch a new XDG_ACTIVATION_TOKEN, and the Starship prompt each shell a key.
	isNewEachTime := strings.HasPrefix(upper, "XDG_") || upper == "STARSHIP_SESSION_KEY"
	return slices.Contains(k.named, name) || name == "XDG_CONFIG_HOME" ||
		providerVariable.MatchString(upper) && !isNewEachTime
}

// ListKeys returns the workspace's.
func (s Snapshot) ListKeys() ListKeys {
	sum := newFingerprint()
	sum.root = s.Dir
	if top := slices.IndexFunc(s.Project, IsRepository); top >= 0 {
		sum.root = s.Project[top]
	}
	s.addModelInputs(sum)
	sum.addFolders(s.Folders, agentDepth, agentFolders...) // An agent may bring the default.
	sum.addFile(s.Recent, 0)
	keys := ListKeys{named: sum.variables}
	for _, entry := range slices.Sorted(slices.Values(s.Env)) {
		if name, value, _ := strings.Cut(entry, "="); keys.Reads(name) {
			sum.add(name, value)
		}
	}
	keys.Models = sum.String()

	menu := newFingerprint()
	menu.root = sum.root
	menu.only = func(name string) bool { return strings.HasSuffix(name, ".md") }
	menu.addFolders(s.Folders, agentDepth, "command", "commands")
	menu.only = func(name string) bool { return name == "SKILL.md" }
	menu.addFolders(s.Folders, agentDepth, "skill", "skills")
	menu.addFolders(append(s.Project, s.Env.Home()), agentDepth, ".claude/skills", ".agents/skills")
	keys.Commands = menu.String()
	return keys
}

// withoutAccessToken leaves out the part of a login that chatting renews.
func withoutAccessToken(login rawjson.Value) string {
	if login.Get("type").Text() == "oauth" {
		login = login.Without("access").Without("expires")
	}
	return string(login)
}

// AgentsFingerprint changes whenever something that decides the agents does.
func (s Snapshot) AgentsFingerprint() string {
	sum := newFingerprint()
	sum.add(s.Dir, s.ModelsFingerprint())
	sum.addFolders(s.Folders, agentDepth, agentFolders...)
	return sum.String()
}

// agentFolders hold agents as Markdown files, within a config folder.
var agentFolders = []string{"agent", "agents", "mode", "modes"}

// DefinesAgent reports whether the user's files define or change that agent.
func (s Snapshot) DefinesAgent(name string) bool {
	for _, folder := range s.Folders {
		for _, agents := range agentFolders {
			if _, err := os.Stat(filepath.Join(folder, agents, name+".md")); err == nil {
				return true
			}
		}
	}
	return slices.ContainsFunc(s.Documents, func(d Document) bool { return slices.Contains(d.agents, name) })
}

type fingerprint struct {
	hash.Hash
	// root, if set, makes files count by their content, and those in it by their path from there.
	root string
	// only, if set, picks the files that count.
	only func(name string) bool
	// variables are those that the files so far read.
	variables []string
	// sources are the plugins whose imports have been followed.
	sources []string
}

func newFingerprint() *fingerprint { return &fingerprint{Hash: sha256.New()} }

func (f *fingerprint) String() string { return hex.EncodeToString(f.Sum(nil)) }

// add takes in a named value. An empty one is like none.
func (f *fingerprint) add(name, value string) {
	if value != "" {
		fmt.Fprintf(f, "%s\x00%s\x00", name, value)
	}
}

func (f *fingerprint) addStamp(path string) {
	if info, err := os.Stat(path); err == nil {
		f.add(path, stamp.Of(info))
	}
}

func (f *fingerprint) addDocument(d Document) {
	if f.root != "" {
		d.Path = strings.TrimPrefix(d.Path, f.root+string(filepath.Separator))
	}
	f.add(d.Path, d.digest)
	f.variables = append(f.variables, d.variables...)
}

var (
	// readsVariable matches a plugin's process.env.name and Bun.env["name"], and any word in
	// capitals, which it may take from there in another way.
	readsVariable = regexp.MustCompile(`\benv(?:\.|\[["'])(\w+)|\b([A-Z][A-Z\d_]+)\b`)
	importsFile   = regexp.MustCompile(`\b(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"']+)["']`)
)

// importEndings are what an import may leave out of a file's name.
var importEndings = []string{"", ".js", ".ts", "/index.js", "/index.ts"}

func parseSource(r io.Reader) Document {
	source, _ := io.ReadAll(r)
	d := digestOnly(bytes.NewReader(source))
	for _, match := range readsVariable.FindAllSubmatch(source, -1) {
		d.variables = append(d.variables, string(match[1])+string(match[2]))
	}
	slices.Sort(d.variables)
	d.variables = slices.Compact(d.variables)
	for _, match := range importsFile.FindAllSubmatch(source, -1) {
		d.references = append(d.references, string(match[1]))
	}
	return d
}

// addSource takes in a file by its content, and if it is a plugin's, the files that it imports.
func (f *fingerprint) addSource(path string) {
	if slices.Contains(f.sources, path) {
		return
	}
	d := readSource(path)
	if filepath.Ext(path) == ".md" { // Prose reads no variable.
		d.variables = nil
		d.references = nil
	}
	if len(d.references) > 0 {
		f.sources = append(f.sources, path)
	}
	f.addDocument(d)
	for _, reference := range d.references {
		imported := filepath.Join(filepath.Dir(path), reference)
		for _, ending := range importEndings {
			f.addFile(imported+filepath.FromSlash(ending), 0)
		}
	}
}

// addFile takes in a file, or those of a folder down to depth.
func (f *fingerprint) addFile(path string, depth int) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	if !info.IsDir() || depth == 0 {
		switch {
		case f.only != nil && !f.only(info.Name()):
		case f.root != "" && info.Size() <= maxFileSize:
			f.addSource(path)
		default:
			f.add(path, stamp.Of(info))
		}
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); name != "node_modules" && name[0] != '.' {
			f.addFile(filepath.Join(path, name), depth-1)
		}
	}
}

func (f *fingerprint) addFolders(parents []string, depth int, names ...string) {
	for _, parent := range parents {
		for _, name := range names {
			f.addFile(filepath.Join(parent, name), depth)
		}
	}
}

package opencode

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// inputRules says where a generation keeps what decides its models.
type inputRules interface {
	layout(env environ.Env, dir string) layout
	logins(env environ.Env) (document, error)
}

// Inputs returns text that changes whenever something that decides the models
// in dir does: the CLI, its config, its plugins or its logins. What OpenCode
// writes in the course of starting and chatting does not count. Inputs starts
// no process once the CLI's version is known.
func (l *Launcher) Inputs(ctx context.Context, dir string) (string, error) {
	models, _, err := l.inputs(ctx, dir, func(fingerprint, layout) {})
	return models, err
}

// ProbeInputs returns [Launcher.Inputs], and the like for what else decides the
// slash commands. That notices a command or skill that comes or goes.
func (l *Launcher) ProbeInputs(ctx context.Context, dir string) (models, commands string, err error) {
	return l.inputs(ctx, dir, func(sum fingerprint, places layout) {
		for _, folder := range places.folders {
			sum.addFolders(folder, 1, "command", "commands", "skill", "skills")
		}
		for _, folder := range append(places.project, l.Env.Home()) {
			sum.addFolders(folder, 0, ".claude/skills", ".agents/skills")
		}
	})
}

// inputs returns [Launcher.Inputs], and the like for what addOthers takes in.
func (l *Launcher) inputs(ctx context.Context, dir string, addOthers func(fingerprint, layout)) (models, others string, err error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return "", "", err
	}
	sums, err := fromDisk(ctx, l, dir, readingLimit, func() [2]string {
		places, sum := generationOf(cli).layout(l.Env, dir), newFingerprint()
		addOthers(sum, places)
		return [2]string{l.modelInputs(cli, places, dir), sum.String()}
	})
	return sums[0], sums[1], err
}

func (l *Launcher) modelInputs(cli locate.CLI, places layout, dir string) string {
	sum := newFingerprint()
	sum.add("version", cli.Version)
	sum.addFile(cli.Path, 0)
	for _, config := range places.configs(l.Env) {
		sum.add(config.path, config.digest)
		base := fromDir(dir, filepath.Dir(config.path)) // The environment's config counts as being in dir.
		for _, reference := range config.references {
			sum.addFile(fromDir(base, l.Env.TypedPath(reference)), pluginDepth)
		}
	}
	for _, folder := range places.folders {
		sum.addFolders(folder, pluginDepth, "plugin", "plugins")
	}
	for _, path := range places.catalogues { // by content, since V1 saves the same one again and again
		sum.add(path, readDocument(path, digestOnly).digest)
	}
	logins, err := generationOf(cli).logins(l.Env)
	sum.add("logins", logins.digest)
	if err != nil { // Then any write to the database might have been a login.
		sum.addFile(userDatabase(l.Env), 0)
		sum.addFile(userDatabase(l.Env)+"-wal", 0)
	}
	return sum.String()
}

// pluginDepth reaches plugins/NAME/index.js.
const pluginDepth = 2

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

func (f fingerprint) addFolders(parent string, depth int, names ...string) {
	for _, name := range names {
		f.addFile(filepath.Join(parent, name), depth)
	}
}

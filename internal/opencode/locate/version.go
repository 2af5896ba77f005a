package locate

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/stamp"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// versionLimit leaves room for a virus scanner's first look at a 200 MB file.
const versionLimit = 30 * time.Second

// Forget makes the next Find ask cli for its version again. A wrapper script
// can change what it runs without changing itself.
func (f *Finder) Forget(cli CLI) {
	f.updateCache(func(c *cache) { delete(c.Versions, cli.Path) })
	f.versions.Delete(cli.Path)
}

func (f *Finder) withVersion(ctx context.Context, cli CLI) (CLI, error) {
	info, err := os.Stat(cli.Path)
	if err != nil {
		return CLI{}, ExplainSpawn(cli, err)
	}
	known, err := f.learnVersion(ctx, cli, stamp.Of(info))
	if err != nil {
		return CLI{}, err
	}
	cli.Version = known.Version
	cli.Major = known.Major
	return cli, nil
}

// knownVersion reports false if the file at path has changed since it was asked.
func (f *Finder) knownVersion(path, current string) (knownVersion, bool) {
	value, _ := f.versions.Load(path)
	known, _ := value.(knownVersion)
	return known, known.Stamp == current
}

// learnVersion has callers take turns, so that the first one's answer serves
// them all, and no process outlives the caller that started it.
func (f *Finder) learnVersion(ctx context.Context, cli CLI, current string) (knownVersion, error) {
	if known, ok := f.knownVersion(cli.Path, current); ok {
		return known, nil
	}
	f.makeLock.Do(func() { f.versionLock = make(chan struct{}, 1) })
	select {
	case f.versionLock <- struct{}{}:
		defer func() { <-f.versionLock }()
	case <-ctx.Done():
		return knownVersion{}, ctx.Err()
	}
	if known, ok := f.knownVersion(cli.Path, current); ok {
		return known, nil
	}
	known := f.loadCache().Versions[cli.Path]
	if known.Stamp != current {
		var err error
		if known, err = f.askVersion(ctx, cli); err != nil {
			return known, err
		}
		known.Stamp = current
		f.updateCache(func(c *cache) {
			maps.DeleteFunc(c.Versions, func(path string, _ knownVersion) bool { return !executable(path) })
			c.Versions[cli.Path] = known
		})
	}
	f.versions.Store(cli.Path, known)
	return known, nil
}

func (f *Finder) askVersion(ctx context.Context, cli CLI) (knownVersion, error) {
	env := f.Env.With("PATH", f.ChildPath(ctx))
	// Even --version leaves a library of several megabytes in the temp folder.
	scratch, err := os.MkdirTemp("", "ora-opencode-")
	if err == nil {
		env = env.With("TMPDIR", scratch).With("TEMP", scratch).With("TMP", scratch)
	}
	limited, cancel := context.WithTimeout(ctx, versionLimit)
	defer cancel()
	stdout, stderr, exit, err := proctree.Output(limited, f.Spawner,
		proctree.Command{Path: cli.Path, Args: []string{"--version"}, Env: env, Scratch: scratch})
	switch {
	case ctx.Err() != nil:
		return knownVersion{}, lang.Errorf("waiting for %s --version: %w", cli.Path, ctx.Err())
	case errors.Is(err, context.DeadlineExceeded):
		return knownVersion{}, &UnusableError{
			CLI:    cli,
			Reason: lang.Errorf("it did not answer --version in %v", versionLimit),
		}
	case err != nil:
		return knownVersion{}, ExplainSpawn(cli, err)
	}
	if known, ok := parseVersion(string(stdout)); ok && exit == (proctree.Exit{}) {
		return known, nil
	}
	return knownVersion{}, explainNoVersion(cli, exit, strings.TrimSpace(string(stderr)+"\n"+string(stdout)))
}

// versionLine matches V1's "1.19.5" and V2's "opencode v2.2.5".
var versionLine = regexp.MustCompile(`(?im)^[\x{feff} ]*(opencode )?v?((\d{1,4})\.\d+\.\d+\S*|local)\s*$`)

// parseVersion takes the last line that is a version: a wrapper may print before it.
func parseVersion(output string) (knownVersion, bool) {
	matches := versionLine.FindAllStringSubmatch(output, -1)
	if matches == nil {
		return knownVersion{}, false
	}
	match := matches[len(matches)-1]
	major, _ := strconv.Atoi(match[3])
	if major == 0 && match[1] != "" { // Previews and local builds have no major version, but only V2 prints its name.
		major = 2
	}
	return knownVersion{Version: match[2], Major: max(major, 1)}, true
}

// cache is kept on disk for our next process. All of it is learnt again, OfChats when
// Ora next starts the agent, so a file that cannot be read or written is no error.
type cache struct {
	Versions   map[string]knownVersion `json:"versions,omitempty"` // by path
	ShellPath  []string                `json:"shellPath,omitempty"`
	ShellNames []string                `json:"shellNames,omitempty"` // of its variables
	OfChats    string                  `json:"ofChats,omitempty"`    // the CLI of Ora's chats, unless it is bundled
}

type knownVersion struct {
	Stamp   string `json:"stamp"`
	Version string `json:"version"`
	Major   int    `json:"major"`
}

func (f *Finder) cacheFile() state.File[cache] {
	return state.File[cache]{Path: filepath.Join(f.StateDir, "cli.json"), Format: 1}
}

// CacheError reports why the cache on disk cannot be used, if so.
func (f *Finder) CacheError() error {
	if _, err := f.cacheFile().Load(); f.StateDir != "" && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *Finder) loadCache() cache {
	if f.StateDir == "" {
		return cache{}
	}
	c, _ := f.cacheFile().Load()
	return c
}

func (f *Finder) updateCache(change func(*cache)) {
	if f.StateDir == "" {
		return
	}
	_ = f.cacheFile().Update(func(c *cache) error {
		if c.Versions == nil {
			c.Versions = map[string]knownVersion{}
		}
		change(c)
		return nil
	})
}

// Package locate decides which OpenCode to run, learns its version, and says
// why one cannot be run.
//
// An override is the only place looked at. Otherwise a bundled CLI is used even
// when it is broken: quietly running another version would be the bigger
// surprise. Only when nothing is bundled is the machine searched, and last of all Ora's plugins.
package locate

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	program   = "opencode"
	onWindows = runtime.GOOS == "windows"
)

// Source says why a CLI was chosen.
type Source int

// The sources.
const (
	Override Source = iota + 1
	Bundled
	OnPath
	UsualFolder
	LoginShell
	// Installed is the one that Ora's package brought, for a copy of this program that is elsewhere.
	Installed
	// OfChats is one of the user's own that Ora's chats last used.
	OfChats
)

// Words returns the source in words that can follow a path.
func (s Source) Words() error {
	switch s {
	case Override:
		return lang.Errorf("named by ORA_OPENCODE_BIN or the cliPath setting")
	case Bundled:
		return lang.Errorf("bundled with the plugin")
	case OnPath:
		return lang.Errorf("found on PATH")
	case UsualFolder:
		return lang.Errorf("found in a usual install folder")
	case LoginShell:
		return lang.Errorf("found on the login shell's PATH")
	case OfChats:
		return lang.Errorf("used by the chats in Ora")
	}
	return lang.Errorf("brought by the plugin that is installed in Ora")
}

func (s Source) String() string { return s.Words().Error() }

// CLI is an OpenCode executable.
type CLI struct {
	Path    string // absolute
	Source  Source
	Version string // such as "1.19.5"
	Major   int
}

// Typed is what the user types to run this very CLI.
func (c CLI) Typed() string {
	if c.Source == OnPath {
		return program
	}
	return self.Program(c.Path)
}

// Finder finds the CLI. It is safe for concurrent use, and must not be copied
// or changed once used.
type Finder struct {
	Env        environ.Env
	BundleDir  string // where a bundled opencode[.exe] would be; "" for nowhere
	PluginsDir string // Ora's installed plugins; "" for nowhere
	StateDir   string // where findings are cached; "" for memory only
	Spawner    proctree.Spawner
	// FollowsChats puts the CLI of Ora's chats before any on the machine, which may have another history.
	FollowsChats bool

	versions    sync.Map      // path → knownVersion
	versionLock chan struct{} // holds a token while a CLI is asked
	makeLock    sync.Once

	askShell sync.Once
	shell    *shellQuery

	systemFolders []string // replaces the machine-wide install folders, for tests
}

// Find returns the CLI to run. The override is a path, a command's name, or
// "". Once a file's version is known, Find starts no process until that file
// changes. It fails with a [*NotFoundError], an [*UnusableError] or ctx's error.
func (f *Finder) Find(ctx context.Context, override string) (CLI, error) {
	cli, err := f.choose(ctx, override)
	if err != nil {
		return CLI{}, err
	}
	cli.Path = resolveShim(cli.Path)
	return f.withVersion(ctx, cli)
}

func (f *Finder) choose(ctx context.Context, override string) (CLI, error) {
	if override != "" {
		return f.overridden(ctx, override)
	}
	if f.BundleDir != "" {
		path, err := filepath.Abs(filepath.Join(f.BundleDir, exeName(program)))
		if _, missing := os.Lstat(path); err != nil || !errors.Is(missing, fs.ErrNotExist) {
			return CLI{Path: path, Source: Bundled}, err
		}
	}
	if f.FollowsChats {
		if path := f.loadCache().OfChats; executable(path) {
			return CLI{Path: path, Source: OfChats}, nil
		}
	}
	cli, err := f.search(ctx, program)
	if _, missing := errors.AsType[*NotFoundError](err); (missing || f.FollowsChats) && f.BundleDir == "" {
		if path := f.Installed(); path != "" {
			return f.borrow(path, onWindows)
		}
	}
	return cli, err
}

func exeName(name string) string {
	if onWindows {
		return name + ".exe"
	}
	return name
}

func (f *Finder) overridden(ctx context.Context, override string) (CLI, error) {
	if filepath.Base(override) == override {
		cli, err := f.search(ctx, override)
		if missing, ok := errors.AsType[*NotFoundError](err); ok {
			missing.Override = override
		}
		cli.Source = Override
		return cli, err
	}
	path, err := filepath.Abs(override)
	if err != nil {
		return CLI{}, err
	}
	for _, candidate := range f.candidates(path) {
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() {
			return CLI{Path: candidate, Source: Override}, nil
		}
	}
	return CLI{}, &NotFoundError{Override: override, Tried: []string{path + skipReason(path)}}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ora-space/opencode-agent/bundle"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/dev/pinned"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/sim"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/product"
)

const overrideVariable = "ORA_OPENCODE_BIN"

// override returns the OpenCode that the user has named, or "", in a form that
// means the same in the plugin's folder and home.
func override() string {
	env := environ.Current()
	named := env.TypedPath(env.Get(overrideVariable))
	if absolute, err := filepath.Abs(named); err == nil && named != "" && filepath.Base(named) != named {
		return absolute
	}
	return named
}

func (s *simulation) buildAdapter(ctx context.Context) (string, error) {
	checkout, found := sandbox.Checkout(".")
	if !found {
		return "", errors.New(
			"this folder is outside the plugin's repository: run from there, or use --package or --adapter")
	}
	const source = "./cmd/" + product.Name
	s.adapter = filepath.Join(s.temp, "adapter", sandbox.Executable(product.Name))
	s.bundleDir = filepath.Join(checkout, "assets", "bin")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", s.adapter, source)
	build.Dir = checkout
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return source, nil
}

func (s *simulation) installPackage(ctx context.Context) (_ string, err error) {
	s.packageRoot, err = bundle.Install(ctx, s.pkg, filepath.Join(s.temp, "ora"))
	return filepath.Base(s.pkg), err
}

// findCLI passes the OpenCode to run on as the override, because the plugin runs from another
// folder and home. Unless the user names one or asks for their own set-up, it is the one that we bundle.
func (s *simulation) findCLI(ctx context.Context) (string, error) {
	env := environ.Current()
	// Asking a CLI its version must not write to the user's home.
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "TMPDIR"} {
		if !s.live {
			env = env.With(name, s.env.Get(name))
		}
	}
	named := s.env.Get(overrideVariable)
	if _, err := os.Stat(filepath.Join(s.bundleDir, sandbox.Executable("opencode"))); err != nil &&
		named == "" && !s.live {
		return s.useBundledVersion(ctx)
	}
	finder := &locate.Finder{Env: env, BundleDir: s.bundleDir, Spawner: proctree.Local{}}
	cli, err := finder.Find(ctx, named)
	if missing, ok := errors.AsType[*locate.NotFoundError](err); ok && missing.Override == "" {
		return s.useBundledVersion(ctx)
	}
	if err != nil {
		return "", err
	}
	if cli.Source == locate.UsualFolder || cli.Source == locate.LoginShell {
		s.env = s.env.With("PATH", finder.ChildPath(ctx)) // An npm shim needs its Node.
	}
	s.env = s.env.With(overrideVariable, cli.Path)
	return fmt.Sprintf("%s, %s", cli.Version, cli.Source), nil
}

func (s *simulation) useBundledVersion(ctx context.Context) (string, error) {
	path, err := pinned.V2.Fetch(ctx, s.out.progress())
	s.env = s.env.With(overrideVariable, path)
	return pinned.V2.Version + ", the version that the packages bundle", err
}

func (s *simulation) findDeno(ctx context.Context) (seen string, err error) {
	seen = "found on PATH"
	if s.denoPath, err = exec.LookPath("deno"); err != nil {
		seen = pinned.Deno.Version + ", the pinned version, as none is installed"
		s.denoPath, err = pinned.Deno.Fetch(ctx, s.out.progress())
	}
	return seen, err
}

// plugin says how to launch, staging a package if Deno needs one.
func (s *simulation) plugin() (sim.Plugin, error) {
	switch {
	case s.packageRoot != "":
		return sim.ThroughDeno(s.denoPath, s.packageRoot), nil
	case !s.deno:
		return sim.Direct(s.adapter), nil
	}
	checkout, found := sandbox.Checkout(".")
	if !found {
		return sim.Plugin{}, errors.New(
			"--deno needs assets/main.js: run from the plugin's repository, or use --package")
	}
	root := filepath.Join(s.temp, "package")
	return sim.ThroughDeno(s.denoPath, root), sim.StagePackage(root, checkout, s.adapter)
}

package doctor

import (
	"context"
	"fmt"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/discovery"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
	"github.com/ora-space/opencode-agent/internal/opencode/probe"
)

const (
	startLimit = time.Minute
	// oraTimeout is how long Ora waits for the answer to initialize.
	oraTimeout = 15 * time.Second
)

// facts is what was seen, before it is judged.
type facts struct {
	launcher *opencode.Launcher

	cli        locate.CLI
	findErr    error
	installed  locate.CLI // the user's own, if cli is the bundled one
	generation opencode.Generation
	files      files

	started  time.Duration
	startErr error

	models   []discovery.Model
	faults   []config.Fault
	probeErr error // also if there was no start
}

func examine(ctx context.Context, launcher *opencode.Launcher, dir string) *facts {
	f := &facts{launcher: launcher}
	// A remembered version would hide a wrapper whose program has gone.
	if cli, err := launcher.Find(ctx); err == nil {
		launcher.Finder.Forget(cli)
	}
	// The files are read first, since starting may change the database.
	if f.files, f.findErr = opencode.ReadConfig(ctx, launcher, dir, readFiles); f.findErr != nil {
		return f
	}
	f.cli, f.findErr = launcher.Find(ctx)
	f.generation = launcher.GenerationOf(f.cli)
	if f.cli.Source == locate.Bundled {
		machine := &locate.Finder{Env: launcher.Env, StateDir: launcher.StateDir, Spawner: launcher.Spawner}
		f.installed, _ = machine.Find(ctx, "")
	}
	f.started, f.startErr = tryStart(ctx, launcher, dir)
	f.probeErr = f.startErr
	if f.startErr == nil {
		f.models, f.faults, f.probeErr = probe.Ask(ctx, launcher, dir)
	}
	return f
}

// tryStart starts the CLI as a chat does. Unlike a probe, it always opens the real database.
func tryStart(ctx context.Context, launcher *opencode.Launcher, dir string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	begun := time.Now()
	process, err := launcher.Start(ctx, opencode.Options{Dir: dir})
	if err != nil {
		return 0, err
	}
	took := time.Since(begun)
	defer process.Stop(2 * time.Second)
	if process.Offers("list") {
		if err := process.Call(ctx, acp.MethodSessionList, struct{}{}, nil); err != nil {
			return took, fmt.Errorf("OpenCode starts, but cannot list its sessions: %w", err)
		}
	}
	return took, nil
}

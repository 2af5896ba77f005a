package opencode

import (
	"context"
	"slices"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
)

// An app that is started from the desktop has none of the keys, proxies and paths that the user's
// shell profile exports. This file adds them for OpenCode, its commands and our git.

// UserEnv is Env with the profile's variables, once [Launcher.Find] has waited for those.
func (l *Launcher) UserEnv() environ.Env {
	if profile := l.profile.Load(); profile != nil {
		return slices.Concat(l.Env, *profile)
	}
	return l.Env
}

func (l *Launcher) awaitProfile(ctx context.Context) {
	if l.profile.Load() != nil || !l.UsesProfile() {
		return
	}
	if profile := l.Finder.Profile(ctx); ctx.Err() == nil {
		l.profile.CompareAndSwap(nil, &profile)
	}
}

// ListKeys is [config.Snapshot.ListKeys] for the folder dir. So that saved lists come at once, it waits
// for the login shell only if that has had a variable which counts.
func (l *Launcher) ListKeys(ctx context.Context, dir string) (config.ListKeys, error) {
	cli, err := l.find(ctx)
	if err != nil {
		return config.ListKeys{}, err
	}
	isComplete := l.profile.Load() != nil || !l.UsesProfile()
	keys, err := config.Read(ctx, l.Workspace(cli, dir), config.Snapshot.ListKeys)
	names, known := l.Finder.LastProfile()
	if err != nil || isComplete || known && !slices.ContainsFunc(names, keys.Reads) {
		return keys, err
	}
	return ReadConfig(ctx, l, dir, config.Snapshot.ListKeys)
}

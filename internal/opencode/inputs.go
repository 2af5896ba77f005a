package opencode

import (
	"context"
	"os"
	"path/filepath"

	"github.com/ora-space/opencode-agent/internal/stamp"
)

// Inputs returns text that changes whenever something that decides the models
// in dir does. It starts no process once the CLI's version is known.
func (l *Launcher) Inputs(ctx context.Context, dir string) (string, error) {
	cli, err := l.Find(ctx)
	if err != nil {
		return "", err
	}
	fingerprint := cli.Path
	for _, path := range []string{cli.Path, filepath.Join(l.Env.ConfigHome(), "opencode", "opencode.json"), filepath.Join(dir, "opencode.json")} {
		if info, err := os.Stat(path); err == nil {
			fingerprint += "\n" + path + " " + stamp.Of(info)
		}
	}
	return fingerprint, nil
}

package config

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

// CheckFolder fails if the workspace dir does not answer, as on a dead mount. A
// folder that is missing or forbidden has answered.
//
// It opens what OpenCode reads first, since the answer to a stat may come from a
// cache. Every call tries anew, so that a drive which is mounted again is seen.
func CheckFolder(ctx context.Context, dir string) error {
	if dir == "" {
		return nil
	}
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		for _, path := range append(FilesIn(dir, filepath.Join(dir, ".opencode")),
			filepath.Join(dir, "AGENTS.md"), dir) {
			if file, err := os.Open(path); err == nil {
				file.Close()
			}
		}
	}()
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(readLimit):
		return lang.Errorf("the folder %s has not answered in %s: check that its drive is connected, and try again",
			dir, readLimit)
	}
}

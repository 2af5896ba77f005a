package config

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const readLimit = 5 * time.Second

// InTime returns the result of read, or gives up on it once ctx ends or readLimit has passed.
func InTime[T any](ctx context.Context, read func() T) (result T, ok bool) {
	done := make(chan T, 1)
	go func() { done <- read() }()
	select {
	case result = <-done:
		return result, true
	case <-ctx.Done():
	case <-time.After(readLimit):
	}
	return result, false
}

// unfinishedReads holds, by workspace, when its oldest unfinished read began.
var unfinishedReads sync.Map

// fromDisk is [InTime] for a read of dir. While an earlier one is stuck past the limit, it gives up at once.
func fromDisk[T any](ctx context.Context, dir string, read func() T) (result T, err error) {
	oldest, joined := unfinishedReads.LoadOrStore(dir, time.Now())
	if !joined || time.Since(oldest.(time.Time)) < readLimit {
		result, ok := InTime(ctx, func() T {
			if !joined {
				defer unfinishedReads.Delete(dir)
			}
			return read()
		})
		if ok {
			return result, nil
		}
	}
	return result, cmp.Or(ctx.Err(), lang.Errorf(
		"OpenCode's config for %s was not read in %s: check that its drive is connected", dir, readLimit))
}

// CheckFolder fails if the workspace dir does not answer, as on a dead mount. A
// folder that is missing or forbidden has answered.
//
// It opens what OpenCode reads first, since the answer to a stat may come from a
// cache. Every call tries anew, so that a drive which is mounted again is seen.
func CheckFolder(ctx context.Context, dir string) error {
	if dir == "" {
		return nil
	}
	paths := append(FilesIn(dir, filepath.Join(dir, ".opencode")), filepath.Join(dir, "AGENTS.md"), dir)
	_, answered := InTime(ctx, func() any {
		for _, path := range paths {
			if file, err := os.Open(path); err == nil {
				file.Close()
			}
		}
		return nil
	})
	if answered {
		return nil
	}
	return cmp.Or(ctx.Err(), lang.Errorf(
		"the folder %s has not answered in %s: check that its drive is connected, and try again", dir, readLimit))
}

// ReadFile returns one of OpenCode's files, or nothing if no ordinary file is
// there. It reads at most one byte more than maxFileSize.
func ReadFile(path string) ([]byte, error) { return ReadHead(path, maxFileSize+1) }

// ReadHead is [ReadFile] for the first n bytes.
func ReadHead(path string, n int64) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, n))
}

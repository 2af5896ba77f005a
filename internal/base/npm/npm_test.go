package npm_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
)

var tool = map[string][]byte{"bin/tool": []byte("a program")}

func TestConcurrentFetchesShareOneDownloadThatOutlivesNpm(t *testing.T) {
	registry := npmtest.Start(t)
	p := registry.Publish("@acme/tool", "1.2.3", tool)
	fetch := func() {
		program, err := npm.FetchProgram(t.Context(), p, "bin/tool", nil)
		if content, _ := os.ReadFile(program); err != nil || string(content) != "a program" {
			t.Errorf("fetched %q, %v", content, err)
		}
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(fetch)
	}
	group.Wait()
	t.Setenv("PATH", "")
	fetch()
	if got := registry.Downloads.Load(); got != 1 {
		t.Errorf("%d downloads, want 1", got)
	}

	_, err := npm.Fetch(t.Context(), npm.Package{Name: "other", Version: "1.0.0"}, nil)
	if err == nil || !strings.Contains(err.Error(), "install Node.js") {
		t.Errorf("without npm: got %v, want advice to install it", err)
	}
}

func TestInterruptedAndDamagedDownloadsAreFetchedAgain(t *testing.T) {
	registry := npmtest.Start(t)
	p := registry.Publish("tool", "1.2.3", tool)

	registry.Stall.Store(true)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		for registry.Downloads.Load() == 0 && ctx.Err() == nil {
			<-time.After(10 * time.Millisecond)
		}
		registry.Stall.Store(false)
		interrupt()
	}()
	if _, err := npm.Fetch(ctx, p, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("interrupted: got %v", err)
	}

	for range 2 {
		var progress strings.Builder
		tarball, err := npm.Fetch(t.Context(), p, &progress)
		if err = errors.Join(err, p.Check(tarball)); err != nil {
			t.Fatal(err)
		}
		if want := "Downloading tool@1.2.3\n"; progress.String() != want {
			t.Errorf("progress off a terminal = %q, want %q", &progress, want)
		}
		if err := os.Truncate(tarball, 20); err != nil {
			t.Fatal(err)
		}
	}
}

func TestATarballWithAnotherDigestIsNotKept(t *testing.T) {
	registry := npmtest.Start(t)
	locked := registry.Publish("tool", "1.2.3", tool)
	registry.Publish("tool", "1.2.3", map[string][]byte{"bin/tool": []byte("something else")})
	if _, err := npm.Fetch(t.Context(), locked, nil); !errors.Is(err, npm.ErrMismatch) {
		t.Errorf("got %v, want ErrMismatch", err)
	}
	cache, _ := os.UserCacheDir()
	left, err := os.ReadDir(filepath.Join(cache, "ora-opencode", "npm", "tool@1.2.3"))
	if err != nil || len(left) != 1 || left[0].Name() != ".lock" {
		t.Errorf("the cache holds %v (%v), want only the lock", left, err)
	}
}

func TestLookups(t *testing.T) {
	registry := npmtest.Start(t)
	first := registry.Publish("tool", "1.0.0", tool)
	if got, err := npm.List(t.Context(), "tool"); err != nil || got.Latest != "1.0.0" || !slices.Equal(got.Versions, []string{"1.0.0"}) {
		t.Errorf("List = %v, %v", got, err)
	}
	if got, err := npm.Resolve(t.Context(), "tool", "1.0.0"); got != first || err != nil {
		t.Errorf("Resolve = %#v, %v, want %#v", got, err, first)
	}
	if _, err := npm.List(t.Context(), "absent"); !errors.Is(err, npm.ErrNotFound) {
		t.Errorf("an absent package: got %v", err)
	}
	if _, err := npm.Fetch(t.Context(), npm.Package{Name: "tool", Version: "9.0.0"}, nil); !errors.Is(err, npm.ErrNotFound) {
		t.Errorf("an absent version: got %v", err)
	}
}

func TestOnlyExactVersionsAreValid(t *testing.T) {
	for _, p := range []npm.Package{
		{Name: "--global", Version: "1.0.0"},
		{Name: "../tool", Version: "1.0.0"},
		{Name: "a&b", Version: "1.0.0"},
		{Name: "tool", Version: "^1.0.0"},
		{Name: "tool", Version: "latest"},
	} {
		if p.Validate() == nil {
			t.Errorf("%s was accepted", p)
		}
	}
}

package npm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Fetch returns the path of p's tarball in the user's cache, downloading it
// first if it is not there or no longer matches p.Integrity. It tells progress,
// which may be nil, about a download.
func Fetch(ctx context.Context, p Package, progress io.Writer) (string, error) {
	intact := func(tarball string) bool { return p.Check(tarball) == nil }
	return cached(ctx, p, p.Tarball(), intact, func(scratch string) (string, error) {
		return download(ctx, p, scratch, progress)
	})
}

// FetchProgram is like [Fetch], but keeps only one program out of the tarball.
// The member is a slash-separated path below the package's root.
func FetchProgram(ctx context.Context, p Package, member string, progress io.Writer) (string, error) {
	exists := func(program string) bool {
		_, err := os.Stat(program)
		return err == nil
	}
	return cached(ctx, p, filepath.Base(member), exists, func(scratch string) (string, error) {
		tarball, err := download(ctx, p, scratch, progress)
		if err != nil {
			return "", err
		}
		program := filepath.Join(scratch, "program")
		return program, Extract(ctx, tarball, member, program)
	})
}

// cached returns the path of the file called name in p's folder of the cache.
// Unless that is usable, produce makes it in a scratch folder, from which it
// arrives in one step: an interrupted run leaves nothing under the final name.
// Processes that want the same package wait for each other.
func cached(
	ctx context.Context,
	p Package,
	name string,
	usable func(path string) bool,
	produce func(scratch string) (string, error),
) (string, error) {
	if err := p.Validate(); err != nil {
		return "", err
	}
	userCache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding a folder for downloads: %w", err)
	}
	dir := filepath.Join(userCache, "ora-opencode", "npm", filepath.FromSlash(p.String()))
	path := filepath.Join(dir, name)
	if usable(path) {
		return path, nil
	}

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("waiting for another download of %s: %w", p, err)
	}
	defer lock.Close()
	if usable(path) {
		return path, nil
	}

	scratch := filepath.Join(dir, ".partial")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	made, err := produce(scratch)
	if err != nil {
		return "", err
	}
	return path, os.Rename(made, path)
}

func download(ctx context.Context, p Package, scratch string, progress io.Writer) (string, error) {
	// npm reports no progress, but a cache of its own grows where we can watch
	// it. That also spares the user's npm cache a second copy.
	const npmCache = "npm-cache"
	stop := showProgress(progress, "Downloading "+p.String(), filepath.Join(scratch, npmCache))
	err := run(ctx, scratch, nil, "pack", p.String(), "--ignore-scripts", "--cache="+npmCache, "--pack-destination=.")
	stop()
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w", p, err)
	}
	tarball := filepath.Join(scratch, p.Tarball())
	return tarball, p.Check(tarball)
}

// showProgress announces a download on w. On a terminal it also counts the
// bytes that arrive under dir, until stop is called.
func showProgress(w io.Writer, label, dir string) (stop func()) {
	if w == nil {
		return func() {}
	}
	fmt.Fprintln(w, label)
	if file, ok := w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return func() {}
	}
	bar := progressbar.NewOptions64(-1,
		progressbar.OptionSetWriter(w),
		progressbar.OptionShowBytes(true),
		progressbar.OptionShowCount(),
		progressbar.OptionShowTotalBytes(false),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish())
	done := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for tick := time.Tick(150 * time.Millisecond); ; {
			select {
			case <-tick:
				_ = bar.Set64(largestFile(dir))
			case <-done:
				_ = bar.Finish()
				return
			}
		}
	})
	return func() {
		close(done)
		watcher.Wait()
	}
}

// largestFile returns the size of the largest file under dir. In npm's cache
// that is the tarball, which it may hold more than once.
func largestFile(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() { // npm moves files while we look.
			size = max(size, info.Size())
		}
		return nil
	})
	return size
}

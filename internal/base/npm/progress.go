package npm

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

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
	_ = fs.WalkDir(os.DirFS(dir), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // npm moves files while we look.
		}
		if info, err := entry.Info(); err == nil {
			size = max(size, info.Size())
		}
		return nil
	})
	return size
}

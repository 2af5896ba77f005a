package config

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAStuckWorkspaceIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mounted := make(chan struct{})
		read := func(dir string, wantWait time.Duration, want bool) {
			t.Helper()
			began := time.Now()
			got, err := fromDisk(t.Context(), dir, func() bool {
				if dir == "remote" {
					<-mounted
				}
				return true
			})
			if waited := time.Since(began); got != want || (err == nil) != want || waited != wantWait {
				t.Errorf("%s gave %v and %v after %s", dir, got, err, waited)
			}
		}
		read("remote", readLimit, false)
		read("remote", 0, false)
		read("local", 0, true)
		close(mounted)
		synctest.Wait()
		read("remote", 0, true)
	})
}

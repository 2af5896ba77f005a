package discovery

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const second = time.Second

func TestTheAnswerPrecedesTheCleanupAndIsReusedForFiveMinutes(t *testing.T) {
	onBench(t, script{opening: second, closing: 2 * second, models: "a b"}, func(b *bench) {
		b.wantModels("a b", second).Models[0].ID = "changed by the caller"
		b.wantAgents(1, 1, 0)
		time.Sleep(5*time.Minute - time.Nanosecond)
		b.wantAgents(1, 0, 1)
		b.want(Request{Dir: b.dir + string(filepath.Separator)}, "a b", 0)
		time.Sleep(time.Nanosecond)
		b.wantModels("a b", second)
	})
}

func TestChangedInputsShowAtOnceEvenDuringAProbe(t *testing.T) {
	onBench(t, script{opening: second, models: "old"}, func(b *bench) {
		var earlier sync.WaitGroup
		defer earlier.Wait()
		earlier.Go(func() { b.wantModels("old", second) })
		synctest.Wait()
		b.with(func() { b.inputs.Models, b.script.models = "edited", "new" })
		b.wantModels("new", second)
		b.wantModels("new", 0)
	})
}

func TestCallersShareAProbeAndTwoRunAtMost(t *testing.T) {
	onBench(t, script{opening: second, closing: second, models: "a"}, func(b *bench) {
		var callers sync.WaitGroup
		for _, took := range []time.Duration{second, second, 3 * second, 3 * second, 5 * second} {
			dir := b.t.TempDir()
			for range 4 {
				callers.Go(func() { b.want(Request{Dir: dir}, "a", took) })
			}
			synctest.Wait()
		}
		callers.Wait()
		b.wantAgents(5, 1, 4)
		if b.peak != 2 {
			t.Errorf("%d probes ran at once", b.peak)
		}
	})
}

func TestTheLeastRecentWorkspaceIsForgotten(t *testing.T) {
	onBench(t, script{opening: second, models: "a"}, func(b *bench) {
		other := Request{Dir: b.t.TempDir()}
		b.want(other, "a", second)
		b.wantModels("a", second)
		for range maxWorkspaces - 1 {
			b.want(Request{Dir: b.t.TempDir()}, "a", second)
			b.wantModels("a", 0)
		}
		b.want(other, "a", second)
	})
}

func TestFailuresAndEmptyListsAreNotReused(t *testing.T) {
	broken := errors.New("broken")
	onBench(t, script{opening: second, failure: broken}, func(b *bench) {
		if _, err := b.Discover(b.t.Context(), Request{Dir: b.dir}); !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
		b.with(func() { b.script.failure = nil })
		if b.wantModels("", second).Models == nil {
			t.Error("an empty list must not be null")
		}
		b.with(func() { b.script.models = "a" })
		b.wantModels("a", second)
	})
}

func TestTheWorkspaceMustBeAFolder(t *testing.T) {
	onBench(t, script{}, func(b *bench) {
		file := filepath.Join(b.dir, "file")
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		for dir, says := range map[string]string{file: "is a file", filepath.Join(b.dir, "gone"): "does not exist"} {
			if _, err := b.Discover(b.t.Context(), Request{Dir: dir}); err == nil || !strings.Contains(err.Error(), dir+" "+says) {
				t.Errorf("got %v", err)
			}
		}
		b.wantAgents(0, 0, 0)
	})
}

func TestAHungProbeIsGoneBeforeTheDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		script         script
		deadline, most time.Duration
		stage          string
		deleted        int
	}{
		"start":          {script{opening: never}, 8 * second, 8 * second, "to start", 0},
		"session":        {script{answering: never, closing: never}, 8 * second, 8 * second, "to open a session", 0},
		"short deadline": {script{answering: never, closing: never}, second / 10, second / 10, "to open a session", 0},
		"no deadline":    {script{answering: never, closing: never}, never, 55 * second, "to open a session", 0},
		"late session":   {script{answering: 6*second + second/2, models: "a"}, 8 * second, 8 * second, "to open a session", 1},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, c.script, func(b *bench) {
				ctx, cancel := context.WithTimeout(b.t.Context(), c.deadline)
				defer cancel()
				start := time.Now()
				_, err := b.Discover(ctx, Request{Dir: b.dir})
				if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), c.stage) || time.Since(start) >= c.most {
					t.Errorf("got %v after %v", err, time.Since(start))
				}
				b.wantAgents(1, 0, c.deleted)
			})
		})
	}
}

func TestTheDeadlineCoversTheCleanupAfterAnAnswer(t *testing.T) {
	onBench(t, script{closing: never, models: "a"}, func(b *bench) {
		ctx, cancel := context.WithTimeout(b.t.Context(), second)
		defer cancel()
		if _, err := b.Discover(ctx, Request{Dir: b.dir}); err != nil {
			t.Error(err)
		}
		<-ctx.Done()
		b.wantAgents(1, 0, 1)
	})
}

func TestAnImpatientCallerDoesNotFailAPatientOne(t *testing.T) {
	onBench(t, script{opening: 10 * second, models: "a"}, func(b *bench) {
		go func() {
			ctx, cancel := context.WithTimeout(b.t.Context(), second)
			defer cancel()
			if _, err := b.Discover(ctx, Request{Dir: b.dir}); err == nil {
				t.Error("the deadline was ignored")
			}
		}()
		synctest.Wait()
		b.wantModels("a", 10*second)
	})
}

func TestCloseFailsCallersAndReapsInTime(t *testing.T) {
	onBench(t, script{answering: second / 4, closing: never, models: "a"}, func(b *bench) {
		var callers sync.WaitGroup
		ask := func() {
			if _, err := b.Discover(b.t.Context(), Request{Dir: b.t.TempDir()}); !errors.Is(err, ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
		for range 3 { // one of them waits for a slot
			callers.Go(ask)
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(b.t.Context(), 3*second/2)
		defer cancel()
		b.Close(ctx)
		if ctx.Err() != nil {
			t.Error("Close used up its time")
		}
		b.wantAgents(2, 0, 2)
		callers.Wait()
		ask()
	})
}

func TestAnUnexpectedLaterListReplacesTheCachedOne(t *testing.T) {
	onBench(t, script{models: "first", later: "later", laterAfter: second, outlook: Outlook{Listen: 2 * second}}, func(b *bench) {
		b.wantModels("first", 0)
		time.Sleep(3 * second)
		b.wantModels("later", 0)
		time.Sleep(cacheTTL)
		b.wantModels("later", second) // by now it is expected
	})
}

func TestADoubtfulListWaitsForTheLaterOne(t *testing.T) {
	doubt := Outlook{Listen: 2 * second, Doubtful: true}
	for took, s := range map[time.Duration]script{
		second: {models: "placeholder", later: "real", laterAfter: second, outlook: doubt},
		0:      {models: "placeholder", later: "real", overtakes: true, outlook: doubt},
	} {
		onBench(t, s, func(b *bench) {
			b.wantModels("real", took)
			time.Sleep(4 * time.Minute)
			b.wantModels("real", 0)
			b.wantAgents(1, 0, 1)
		})
	}
}

func TestADoubtfulListThatStaysIsSoonAskedAgain(t *testing.T) {
	onBench(t, script{opening: second, models: "a", outlook: Outlook{Listen: 2 * second, Doubtful: true}}, func(b *bench) {
		b.wantModels("a", 3*second)
		b.wantModels("a", 0)
		time.Sleep(doubtfulCacheTTL)
		b.wantModels("a", second) // no second wait for a list that has stood once
	})
}

func TestCommands(t *testing.T) {
	wantCommands := func(b *bench, took time.Duration, n int) {
		b.t.Helper()
		if got := b.want(Request{Dir: b.dir, Commands: true}, "a", took).Commands; len(got) != n || n == 0 && got != nil {
			b.t.Errorf("the commands are %#v", got)
		}
	}
	t.Run("awaited only if wanted", func(t *testing.T) {
		onBench(t, script{models: "a", commandsAfter: second}, func(b *bench) {
			b.wantModels("a", 0)
			synctest.Wait()
			b.wantAgents(1, 0, 1)
			wantCommands(b, second, 1)
			wantCommands(b, 0, 1)
			if got := b.wantModels("a", 0).Commands; got != nil {
				t.Errorf("nobody asked for %v", got)
			}
		})
	})
	t.Run("unknown after two seconds, and then asked for again", func(t *testing.T) {
		onBench(t, script{models: "a", commandsAfter: never}, func(b *bench) {
			wantCommands(b, 2*second, 0)
			b.wantModels("a", 0)
			b.with(func() { b.script.commandsAfter = second })
			wantCommands(b, second, 1)
		})
	})
	t.Run("with inputs of their own", func(t *testing.T) {
		onBench(t, script{opening: second, models: "a", overtakes: true}, func(b *bench) {
			b.wantModels("a", second)
			wantCommands(b, 0, 1)
			b.with(func() { b.inputs.Commands = "a new skill" })
			b.wantModels("a", 0)
			wantCommands(b, second, 1)
		})
	})
}

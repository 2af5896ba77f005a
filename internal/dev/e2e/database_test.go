package e2e_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/dev/fakecli"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/db"
)

// startAndStop leaves the database that the CLI makes.
func startAndStop(ctx context.Context, l *opencode.Launcher) error {
	p, err := l.Start(ctx, opencode.Options{Dir: l.Env.Home()})
	if err == nil {
		stop(p)
	}
	return err
}

func TestFirstStartsTakeTurnsAndLaterOnesDoNot(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		var starting sync.WaitGroup
		for range 3 {
			l, ctx := launcher(t, rig, cli), testenv.Context(t)
			starting.Go(func() {
				if err := startAndStop(ctx, l); err != nil {
					t.Error(err)
				}
			})
		}
		starting.Wait()

		// Now another start hangs in its turn. Were ours to wait for it, it would
		// spend the whole of ctx on that.
		fake := fakecli.Fake{Path: testenv.Double(t, testenv.FakeCLI)}
		testenv.Check(t, fake.Configure(fakecli.Config{Version: map[int]string{1: fakecli.V1, 2: fakecli.V2}[cli.Major]}))
		l := launcher(t, rig, testenv.RealCLI{Path: fake.Path})
		_, err := l.Find(testenv.Context(t))
		testenv.Check(t, err)
		hung := flock.New(filepath.Join(l.StateDir, "first-start.lock"))
		testenv.Check(t, hung.Lock())
		defer hung.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 9*time.Second)
		defer cancel()
		testenv.Check(t, startAndStop(ctx, l))
	})
}

// contents returns a database with its side files.
func contents(t *testing.T, database string) map[string]string {
	paths, err := filepath.Glob(database + "*")
	if testenv.Check(t, err); len(paths) == 0 {
		t.Fatalf("there is no %s", database)
	}
	files := map[string]string{}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testenv.Check(t, err)
		if len(content) > 0 && !strings.HasSuffix(path, "-shm") { // Any reader leaves those.
			files[path] = string(content)
		}
	}
	return files
}

func TestV1KeepsOutOfADatabaseThatV2Made(t *testing.T) {
	t.Parallel()
	testenv.OnCLI(t, 1, func(t *testing.T, v1 testenv.RealCLI) {
		for _, named := range []string{"", "mine.db"} {
			rig := testenv.NewRig(t, v1.Path)
			theirs := filepath.Join(rig.Env.DataHome(), "opencode", "opencode.db")
			if named != "" {
				rig.Setenv("OPENCODE_DB", named)
				theirs = strings.Replace(theirs, "opencode.db", named, 1)
			}
			rig.CreateDatabase()
			before := contents(t, theirs)

			ora := rig.Start()
			chat := ora.Chat()
			wantAnswer(t, chat.Say("remember the walrus"), "ok")
			testenv.Check(t, ora.Shutdown())
			if named == "" {
				if rig.Start().Load(chat).Say("hello"); !lastRequest(t, rig).Contains("walrus") {
					t.Error("the next plugin does not find the chat")
				}
			}
			if !maps.Equal(before, contents(t, theirs)) {
				t.Errorf("%s has changed", theirs)
			}
		}
	})
}

// The wrapper stands in for a build of another channel. A release build has been here too.
func TestTheDatabaseOfAnotherChannelIsFound(t *testing.T) {
	t.Parallel()
	testenv.EachCLI(t, func(t *testing.T, cli testenv.RealCLI) {
		rig := testenv.NewRig(t, cli.Path)
		usual := filepath.Join(db.Folder(rig.Env), "opencode.db")
		rig.Write(usual, "")
		build := testenv.RealCLI{Path: filepath.Join(rig.Root, "opencode")}
		testenv.Check(t, os.WriteFile(build.Path, fmt.Appendf(nil, "#!/bin/sh\nOPENCODE_DB=opencode-stable.db exec '%s' \"$@\"\n", cli.Path), 0o700))
		l, ctx := launcher(t, rig, build), testenv.Context(t)
		testenv.Check(t, startAndStop(ctx, l))

		for l, want := range map[*opencode.Launcher]string{l: "opencode-stable.db", launcher(t, rig, cli): "opencode.db"} {
			found, err := l.Find(ctx)
			testenv.Check(t, err)
			if path := db.Path(l.UserDatabaseEnv(found)); filepath.Base(path) != want {
				t.Errorf("%s is taken to use %s", found.Path, path)
			}
		}
		if contents(t, usual)[usual] != "" {
			t.Error("asking has written to the database")
		}
		if cli.Major == 2 { // V1 keeps its logins in a file.
			before := l.Fingerprint(ctx, rig.Workspace)
			login := `[{"id":"cred_test","integrationID":"anthropic","label":"test","active":true,"value":{"type":"key","key":"test"}}]`
			found, err := l.Find(ctx)
			testenv.Check(t, err)
			sub := opencode.Subcommand{Args: []string{"auth", "import", "--standalone"}, File: []byte(login)}
			testenv.Check(t, l.Run(ctx, found, sub, func(io.Reader) error { return nil }))
			if l.Fingerprint(ctx, rig.Workspace) == before {
				t.Error("a login goes unnoticed")
			}
		}
	})
}

// stop also waits for the last line of the log, which must not come after the test.
func stop(p *opencode.Process) { p.Close(10 * time.Second) }

//go:build unix

package cli

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/dev/recording"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/product"
)

var (
	record = flag.Bool("record", false, "record each kind of turn anew, on the real OpenCode")
	update = flag.Bool("update", false, "rewrite the golden files")
)

func (k kindOfTurn) file(major int, extension string) string {
	return filepath.Join("testdata", "turns", fmt.Sprintf("%s.v%d.%s", k.name, major, extension))
}

func eachKindOfTurn(t *testing.T, test func(t *testing.T, kind kindOfTurn, major int)) {
	for _, kind := range kindsOfTurn() {
		for major := 1; major <= 2; major++ {
			if cmp.Or(kind.only, major) == major {
				t.Run(fmt.Sprintf("%s.v%d", kind.name, major), func(t *testing.T) { test(t, kind, major) })
			}
		}
	}
}

func (k kindOfTurn) furnish(t *testing.T, box *sandbox.Sandbox) {
	testenv.Check(t, box.Write("opencode.json", cmp.Or(k.config, "{}")))
	for name, content := range k.before {
		testenv.Check(t, box.Write(name, content))
	}
}

// TestReplay shows what Ora, an editor and `run --json` get of each recorded turn.
func TestReplay(t *testing.T) {
	eachKindOfTurn(t, func(t *testing.T, kind kindOfTurn, major int) {
		recorded, err := os.ReadFile(kind.file(major, "recording"))
		testenv.Check(t, err)
		var shown strings.Builder
		for _, front := range []string{"Ora", "editor", "editor with subagents", "run"} {
			if front != "editor with subagents" || bytes.Contains(recorded, []byte(`"general"`+",")) {
				t.Run(front, func(t *testing.T) {
					fmt.Fprintf(&shown, "-- %s --\n%s", front, replay(t, kind, string(recorded), front))
				})
			}
		}
		got := shown.String()
		if *update {
			testenv.Check(t, os.WriteFile(kind.file(major, "golden"), []byte(got), 0o644))
		}
		want, err := os.ReadFile(kind.file(major, "golden"))
		testenv.Check(t, err)
		if difference := diff.Diff("golden", want, "now", []byte(got)); difference != nil {
			t.Errorf("%s\nIf that is right, run the test with -update.", difference)
		}
	})
}

func replay(t *testing.T, kind kindOfTurn, recorded, front string) string {
	root, err := realpath.Of(t.TempDir())
	testenv.Check(t, err)
	box, err := sandbox.New(root, "http://127.0.0.1:1")
	testenv.Check(t, err)
	kind.furnish(t, box)
	box.Env = box.Env.With("ORA_OPENCODE_BIN", os.Args[0])      // Any program will do, since the player stands in for it.
	box.Env = box.Env.With("ORA_OPENCODE_PERMISSIONS", "allow") // The recordings have a client that is asked by ACP.
	t.Chdir(box.Workspace)

	var c *client
	synctest.Test(t, func(t *testing.T) {
		player := recording.NewPlayer(recorded, root)
		player.Edit = func() {
			for name, content := range kind.after {
				testenv.Check(t, box.Write(name, content))
			}
		}
		c = startClient(t.Context(), front, kind, box, player)
		defer c.close()
		prompts := kind.prompts
		testenv.Check(t, player.Play(func(cue string) bool {
			switch {
			case cue == "stop":
				c.cancel()
			case front == "run" && len(prompts) < len(kind.prompts):
				return false
			default:
				c.prompt(prompts[0])
				prompts = prompts[1:]
			}
			return true
		}))
		time.Sleep(10 * time.Second)
	})
	return normalize(c.heard.String(), root)
}

var (
	ownID     = regexp.MustCompile(schema.OwnPrefix + `\w+`)
	requestID = regexp.MustCompile(`relay:\w+:\d+`)
)

func normalize(heard, root string) string {
	var ids []string
	heard = requestID.ReplaceAllString(heard, "prompt")
	heard = strings.ReplaceAll(heard, self.Path(), product.Name)
	return ownID.ReplaceAllStringFunc(strings.ReplaceAll(heard, root[1:], "$ROOT"), func(id string) string {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		return fmt.Sprint(schema.OwnPrefix, slices.Index(ids, id))
	})
}

// TestRecord makes the recordings.
func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("it needs -record")
	}
	eachKindOfTurn(t, func(t *testing.T, kind kindOfTurn, major int) {
		cli := testenv.CLI(t, major)
		rig := testenv.NewRig(t, cli.Path)
		kind.furnish(t, rig.Sandbox)
		rig.Setenv("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "1")
		rig.Model.Respond(conclude)
		version, err := exec.Command(cli.Path, "--version").Output()
		testenv.Check(t, err)
		recorder := &recording.Recorder{Root: rig.Root, NoStream: kind.noStream}
		recorder.Version = regexp.MustCompile(`[\d.]+`).FindString(string(version))

		c := startClient(t.Context(), "editor", kind, rig.Sandbox, recorder)
		defer c.close()
		for _, prompt := range kind.prompts {
			<-c.opened
			recorder.Cue("prompt")
			answered := c.prompt(prompt)
			if kind.stops {
				testenv.Check(t, rig.Model.AwaitHeld(testenv.Context(t), "stop", 1))
				testenv.Eventually(t, "OpenCode is silent", func() bool { return recorder.Silence() > time.Second })
				recorder.Cue("stop")
				c.cancel()
			}
			<-answered
			testenv.Eventually(t, "OpenCode is silent", func() bool { return recorder.Silence() > 4*time.Second })
		}
		testenv.Check(t, os.WriteFile(kind.file(major, "recording"), []byte(recorder.String()), 0o644))
	})
}

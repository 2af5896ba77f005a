package daily

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ora-space/opencode-agent/acp"
	"github.com/ora-space/opencode-agent/internal/base/loop"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/schema"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/chat"
	"github.com/ora-space/opencode-agent/internal/event"
	"github.com/ora-space/opencode-agent/internal/opencode"
)

const (
	// keptHead and keptTail are how many bytes of a command's output are shown, and sent.
	keptHead = 8 << 10
	keptTail = 24 << 10
	// redrawEvery paces the card of a command that runs.
	redrawEvery = 250 * time.Millisecond
	stopGrace   = time.Second
)

// shell runs the user's own commands. No rule applies to them, and no model is asked.
type shell struct{ launcher *opencode.Launcher }

func (s shell) run(ctx context.Context, turn *chat.Turn) error {
	if turn.Text == "" {
		return dropPending(turn)
	}
	if strings.Contains(turn.Text, "\n") { // It may be prose about "!important", with a command further down.
		return lang.Errorf(
			"nothing was run, because it takes one line. To send this to the model, put a word before it")
	}
	env := s.launcher.ChildEnv(ctx)
	command := proctree.Command{Path: cmp.Or(env.Get("SHELL"), "/bin/sh"), Args: []string{"-c", turn.Text}}
	if runtime.GOOS == "windows" {
		newer, _ := exec.LookPath("pwsh") // The one that comes with Windows knows no "&&".
		command.Path = cmp.Or(newer, "powershell")
		// As Windows comes, it would not run npm, which is a script there.
		command.Args = []string{"-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-Command",
			"[Console]::OutputEncoding = [Text.Encoding]::UTF8; " + turn.Text}
	}
	command.Dir = turn.Session.Dir
	command.Env = env
	command.StopWithSignal = true
	process, err := s.launcher.Spawner.Spawn(command)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { process.Stop(stopGrace) })()
	process.Stdin().Close() // Nobody can type into it.

	var output transcript
	var pipes sync.WaitGroup
	for _, pipe := range []io.Reader{process.Stdout(), process.Stderr()} {
		pipes.Go(func() { _, _ = io.Copy(&output, pipe) }) // A broken pipe ends it like a closed one.
	}
	running, ended := context.WithCancel(context.Background())
	var exit proctree.Exit
	go func() {
		defer ended()
		pipes.Wait()
		exit = process.Wait()
	}()

	facts := event.Facts{Tool: "shell", Kind: schema.KindCommand, Title: turn.Text}
	card := schema.ToolCall{Update: acp.UpdateToolCall, ID: event.NewID(), Kind: facts.Kind, Title: facts.Title}
	card.Status = schema.StatusInProgress
	turn.Show(event.NewCall(turn.Session.ID, card, facts))
	card = schema.ToolCall{Update: acp.UpdateToolProgress, ID: card.ID}
	for shown := ""; loop.Sleep(running, redrawEvery) == nil; {
		if now := output.String(); now != shown {
			shown = now
			card.Content = []json.RawMessage{schema.TextItem(now)}
			turn.Show(event.NewCall(turn.Session.ID, card, facts))
		}
	}

	card.Content = []json.RawMessage{}
	card.Status = schema.StatusCompleted
	if exit != (proctree.Exit{}) {
		card.Status = schema.StatusFailed
		facts.Exit = exit.Code
	}
	turn.Show(event.NewCall(turn.Session.ID, card, facts))
	// The output is the answer too, since Ora shows only the title of a card that has completed.
	text := termtext.Clean(output.String())
	if strings.TrimSpace(text) != "" {
		turn.Say(wording.Block(text))
	}
	return keep(turn, shellTag, fmt.Sprintf("The user ran this themselves (%s):\n$ %s\n%s", exit, turn.Text, text))
}

// transcript keeps the start and the end of what is written to it. It is safe for concurrent use.
type transcript struct {
	mu      sync.Mutex
	kept    []byte
	dropped int
}

func (t *transcript) Write(piece []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, piece...)
	if over := len(t.kept) - keptHead - keptTail; over > 0 {
		t.kept = slices.Delete(t.kept, keptHead, keptHead+over)
		t.dropped += over
	}
	return len(piece), nil
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := string(t.kept)
	if t.dropped > 0 {
		text = fmt.Sprintf("%s\n[%d bytes are left out]\n%s", text[:keptHead], t.dropped, text[keptHead:])
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

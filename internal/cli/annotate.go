package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/companion/annotate"
	"github.com/ora-space/opencode-agent/internal/companion/annotate/panel"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/session"
)

func (a *app) annotateCommand() *cobra.Command {
	var session string
	command := &cobra.Command{
		Use:   "annotate",
		Short: lang.Sprintf("Comment on words of earlier responses, in a panel"),
		Long: lang.Sprintf(`Comment on words of earlier responses, in a panel.

Drag over some words, press a, and type. The comments go with the session's next
message, from Ora's chat or from 'ora-opencode run --continue'. In the panel, ?
lists the keys.`),
		Example: `  ora-opencode annotate                      the latest session in this folder
  ora-opencode annotate --session ses_4f9a   another one`,
		Args: usage.Args,
	}
	command.RunE = inWorkingDir(func(ctx context.Context, dir string, _ []string) error {
		session = strings.TrimSpace(session)
		if session == "" && command.Flags().Changed("session") {
			return badInvocation{errors.New("--session is empty: give a session's id, or leave it out")}
		}
		return a.annotate(ctx, dir, session)
	})
	command.Flags().StringVarP(&session, "session", "s", "",
		lang.Sprintf("open the session with this `ID` instead of the latest"))
	return command
}

func (a *app) annotate(ctx context.Context, dir, session string) error {
	if !isTerminal(a.stdin) || !isTerminal(a.stdout) {
		return badInvocation{errors.New(`the panel needs a terminal. In a chat, write /annotate "span" comment`)}
	}
	reader := &historyReader{launcher: a.chatsLauncher(), dir: dir, session: session}
	defer reader.busy.Lock() // Wait for a reload to stop its OpenCode before exiting.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	screen := &dialogue{screen: a.stdout}
	screen.show("Reading OpenCode's history...")
	responses, err := reader.read(ctx)
	screen.clear()
	if err != nil {
		return err
	}
	store := annotate.NewStore(reader.launcher.StateDir, reader.session)
	if err := panel.Run(ctx, panel.Session{
		Store:     store,
		Responses: responses,
		Reload:    reader.read,
	}, a.stdin, a.stdout, a.env); err != nil {
		return err
	}
	switch staged, err := store.List(); {
	case err != nil:
		return err
	case len(staged) == 0:
		fmt.Fprintln(a.stdout, "Nothing is staged.")
	default:
		fmt.Fprintf(a.stdout, "%s will go with your next message in %s.\n",
			wording.Count(len(staged), "annotation"), reader.session)
	}
	return nil
}

// historyReader starts an OpenCode for each reading, so that an open panel does
// not hold one's memory.
type historyReader struct {
	launcher *opencode.Launcher
	dir      string
	session  string // the first reading finds the latest, if this is ""
	busy     sync.Mutex
}

func (r *historyReader) read(ctx context.Context) (annotate.Responses, error) {
	r.busy.Lock()
	defer r.busy.Unlock()
	process, err := r.launcher.Start(ctx, opencode.Options{Dir: r.dir})
	if err != nil {
		return nil, err
	}
	defer process.Close(time.Second)
	if r.session != "" {
		_ = process.AwaitMigration(ctx) // If it fails, this session may still have been copied.
	} else if r.session, err = session.Latest(ctx, process, r.dir); err != nil {
		return nil, err
	}
	if r.session == "" {
		return nil, fmt.Errorf(
			"there is no session in %s: run this in the chat's workspace, or name one with --session", r.dir)
	}
	history, err := process.History(ctx, r.dir, r.session)
	return annotate.ResponsesIn(annotate.NewStore(process.Launcher.StateDir, r.session).WithReports(history)), err
}

// Package cli is the command line of ora-opencode. Each command is a thin front
// on a package that does the work.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/generations"
	"github.com/ora-space/opencode-agent/internal/product"
)

// Exit statuses.
const (
	statusDone          = 0
	statusFailed        = 1
	statusBadInvocation = 2
)

// The groups of the help text.
const (
	groupAdapter    = "adapter"
	groupCompanions = "companions"
)

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

// errInterrupted replaces whatever failure a Ctrl-C has caused.
var errInterrupted = errors.New("interrupted")

// badInvocation is a mistake in the command line that only the command can see.
type badInvocation struct{ error }

// app is what every command has to work with.
type app struct {
	env            environ.Env
	stdin          io.Reader
	stdout, stderr io.Writer
	verbose        bool
	// resume, if set, asks whether a rescue continues its thread when there is no terminal.
	resume func(ctx context.Context, question string) (bool, error)
}

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	a := &app{env: environ.Current(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.execute(ctx, os.Args[1:])
}

// root builds the tree of commands. Give Cobra no custom template: that makes the
// linker keep every method of every type, which adds a sixth to the program.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   product.Name,
		Short: "Run OpenCode in Ora, or in any ACP client",
		Example: `  ora-opencode doctor      check that OpenCode is ready
  ora-opencode models      list what the picker would show
  ora-opencode review      get a second opinion on your change`,
		Version:       product.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, "log what happens to stderr")
	root.AddGroup(&cobra.Group{ID: groupAdapter, Title: "The adapter:"}, &cobra.Group{ID: groupCompanions, Title: "The companions:"})
	root.AddCommand(
		a.serveCommand(),
		a.acpCommand(),
		a.modelsCommand(),
		a.doctorCommand(),
		a.versionCommand(),
		a.runCommand(),
		a.annotateCommand(),
		a.delegationsCommand(),
		a.workerCommand(),
	)
	root.AddCommand(a.opinionCommands()...)
	root.AddCommand(a.transferCommand(), a.setupCommand(), a.claudeCodeCommand())
	return root
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	// Cobra's usage errors have no type of their own, so they are told apart by
	// coming before any command runs.
	running := false
	root.PersistentPreRun = func(*cobra.Command, []string) { running = true }

	command, err := root.ExecuteContextC(ctx)
	_, mistaken := errors.AsType[badInvocation](err)
	switch {
	case err == nil:
		return statusDone
	case mistaken || !running:
		fmt.Fprintf(a.stderr, "%s: %v\nRun '%s --help' for usage.\n", product.Name, err, command.CommandPath())
		return statusBadInvocation
	case !errors.Is(err, errReported):
		fmt.Fprintf(a.stderr, "%s: %s\n", product.Name, termtext.Clean(err.Error()))
	}
	return statusFailed
}

// logger is silent unless asked: a command says what matters in its own words.
func (a *app) logger() *slog.Logger {
	if !a.verbose {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

// settings come from the environment alone; only Ora can read its form.
func (a *app) settings() settings.Values {
	values, _ := settings.Resolve(a.env, nil) // Commands that need more than the CLI's path report bad settings themselves.
	return values
}

func (a *app) launcher(log *slog.Logger) *opencode.Launcher {
	path := a.settings().CLIPath
	return generations.NewLauncher(a.env, func() string { return path }, log)
}

// printJSON is the output of every --json flag.
func (a *app) printJSON(v any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := io.WriteString(a.stdout, termtext.JSON(text.String()))
	return err
}

// inWorkingDir makes a command's RunE of a function that needs the current folder.
func inWorkingDir(run func(command *cobra.Command, args []string, dir string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		return run(command, args, dir)
	}
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

// atMostOne refuses two of the named flags together.
func atMostOne(command *cobra.Command, names ...string) {
	others := command.PreRunE
	command.PreRunE = func(command *cobra.Command, args []string) error {
		given := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !command.Flags().Changed(name) })
		if len(given) > 1 {
			return badInvocation{fmt.Errorf("--%s and --%s cannot be used together", given[0], given[1])}
		}
		if others != nil {
			return others(command, args)
		}
		return nil
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Package cli is the command line of ora-opencode. Each command is a thin front
// on a package that does the work.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/host/settings"
	"github.com/ora-space/opencode-agent/internal/base/proctree"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
	"github.com/ora-space/opencode-agent/internal/chat/argline"
	"github.com/ora-space/opencode-agent/internal/companion"
	"github.com/ora-space/opencode-agent/internal/companion/job"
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

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

// badInvocation is a mistake in the command line that only the command can see.
type badInvocation struct{ error }

func (b badInvocation) Unwrap() error { return b.error }

// app is what every command has to work with.
type app struct {
	env            environ.Env
	stdin          io.Reader
	stdout, stderr io.Writer
	spawner        proctree.Spawner // nil for this machine's
	verbose, json  bool             // the flags of those names
	// confirm, if set, puts a command's question when there is no terminal.
	confirm func(ctx context.Context, question string) (bool, error)
}

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	a := &app{env: environ.Current(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	values, _ := settings.Resolve(a.env, nil) // A value that cannot be used leaves the default.
	lang.Set(values.Language)
	return a.execute(ctx, os.Args[1:])
}

// root builds the tree of commands. Give Cobra no custom template: that makes the
// linker keep every method of every type, which adds a sixth to the program.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   product.Name,
		Short: lang.Sprintf("Run OpenCode in Ora, or in any ACP client"),
		Example: lang.Sprintf(`  ora-opencode doctor      check that OpenCode is ready
  ora-opencode models      list what the picker would show
  ora-opencode review      get a second opinion on your change`),
		Version:       product.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.verbose, "verbose", false, lang.Sprintf("log what happens to stderr"))
	adapter := []*cobra.Command{
		a.serveCommand(), a.acpCommand(), a.loginCommand(), a.modelsCommand(), a.opencodeCommand(), a.versionCommand(),
	}
	companions := []*cobra.Command{a.runCommand(), a.annotateCommand()}
	for _, spec := range specs() {
		if spec.Name == "doctor" {
			adapter = append(adapter, a.commandOf(spec))
		} else {
			companions = append(companions, a.commandOf(spec))
		}
	}
	addGroup(root, lang.Sprintf("The adapter:"), adapter...)
	addGroup(root, lang.Sprintf("The companions:"), companions...)
	root.AddCommand(a.workerCommand(), a.claudeCodeCommand())
	translateHelp(root)
	return root
}

// translateHelp translates what Cobra itself says in a help text.
func translateHelp(root *cobra.Command) {
	help := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		var text strings.Builder
		out := command.OutOrStdout()
		command.SetOut(&text)
		help(command, args)
		var pairs []string
		for _, phrase := range []string{
			lang.Mark("Usage:"), lang.Mark("Examples:"), lang.Mark("Global Flags:"), lang.Mark("Flags:"),
			lang.Mark("Additional Commands:"), lang.Mark("Help about any command"), lang.Mark("help for"),
			lang.Mark("version for"), lang.Mark("Generate the autocompletion script for the specified shell"),
			lang.Mark(`Use "ora-opencode [command] --help" for more information about a command.`),
		} {
			pairs = append(pairs, phrase, lang.Translate(phrase))
		}
		fmt.Fprint(out, strings.NewReplacer(pairs...).Replace(text.String()))
	})
}

// addGroup adds commands under a title of the help text.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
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
	status, isAnothers := errors.AsType[exitStatus](err)
	switch {
	case err == nil:
		return statusDone
	case isAnothers:
		return int(status)
	case mistaken || !running:
		help := self.Command(strings.TrimSpace(strings.TrimPrefix(command.CommandPath(), product.Name) + " --help"))
		fmt.Fprintf(a.stderr, "%s: %s\n%s\n", product.Name, lang.Text(argline.Explain(err)),
			lang.Sprintf("For usage, run: %s", help))
		return statusBadInvocation
	case errors.Is(err, context.Canceled):
		fmt.Fprintf(a.stderr, "%s: interrupted\n", product.Name)
	case !errors.Is(err, errReported):
		fmt.Fprintf(a.stderr, "%s: %s\n", product.Name, termtext.Clean(lang.Text(err)))
	}
	return statusFailed
}

// launcher logs only if asked: a command says what matters in its own words.
func (a *app) launcher() *opencode.Launcher {
	log := slog.New(slog.DiscardHandler)
	if a.verbose {
		log = slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	values, _ := settings.Resolve(a.env, nil) // Any text is a valid path, and only the path is needed.
	return a.newLauncher(values, log)
}

// chatsLauncher is [app.launcher] for a command that is about Ora's chats.
func (a *app) chatsLauncher() *opencode.Launcher {
	launcher := a.launcher()
	launcher.Finder.FollowsChats = true
	return launcher
}

func (a *app) newLauncher(values settings.Values, log *slog.Logger) *opencode.Launcher {
	slog.SetDefault(log)
	return generations.NewLauncher(a.env, a.processes(), func() string { return values.CLIPath }, log)
}

func (a *app) processes() proctree.Spawner {
	return cmp.Or[proctree.Spawner](a.spawner, proctree.Local{})
}

// print shows a command's outcome: data with --json, and otherwise text.
func (a *app) print(data any, text string) error {
	if a.json {
		var encoded strings.Builder
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(data); err != nil {
			return err
		}
		text = termtext.JSON(encoded.String())
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

// inWorkingDir makes a command's RunE of a function that needs the current folder.
func inWorkingDir(run func(ctx context.Context, dir string, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		dir, err := os.Getwd()
		if err != nil {
			return err
		}
		return run(command.Context(), dir, args)
	}
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.json, "json", false, lang.Sprintf("print JSON"))
	return command
}

// atMostOne refuses two of the named flags together.
func atMostOne(command *cobra.Command, names ...string) {
	command.Args = cobra.MatchAll(command.Args, func(*cobra.Command, []string) error {
		given := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return !command.Flags().Changed(name)
		})
		if len(given) > 1 {
			return fmt.Errorf("--%s and --%s cannot be used together", given[0], given[1])
		}
		return nil
	})
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

type versionInfo struct {
	Platform string `json:"platform"`
	Version  string `json:"version"`
}

func (a *app) versionCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:     "version",
		Short:   lang.Sprintf("Print the adapter's version"),
		Example: "  ora-opencode version --json",
		Args:    usage.Args,
		RunE: func(*cobra.Command, []string) error {
			info := versionInfo{Platform: runtime.GOOS + "/" + runtime.GOARCH, Version: product.Version}
			return a.print(info, product.Name+" version "+product.Version+"\n")
		},
	})
}

func (a *app) workerCommand() *cobra.Command {
	return &cobra.Command{
		Use:     job.WorkerCommand + " ID",
		Short:   "Do the work of a job that has just been queued",
		Example: "  ora-opencode " + job.WorkerCommand + " job_1a2b3c",
		Hidden:  true,
		Args:    usage.Args,
		RunE: func(command *cobra.Command, args []string) error {
			return job.Open(a.env, companion.Kinds(a.launcher())...).Work(command.Context(), args[0])
		},
	}
}

// Simulate plays Ora against the plugin and the real OpenCode, with no account
// and no set-up.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
)

type options struct {
	live, chat, trace, deno bool
	prompts                 []string
	cwd, model              string
	pkg, adapter            string
	timeScale               float64
}

func main() { os.Exit(run()) }

func run() (status int) {
	// These must not end the process before it has cleaned up. Whatever is
	// running when Ctrl-C comes listens for that itself.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	var o options
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Play Ora against the plugin and the real OpenCode",
		Long: `Play Ora against the plugin and the real OpenCode, as strictly as Ora.
By default the model is scripted, and the home and workspace are throwaway.
Like Ora, the simulator approves every permission request.`,
		Example: `  go run ./cmd/simulate
  go run ./cmd/simulate --deno --trace
  go run ./cmd/simulate --live --cwd ~/project --chat`,
		Args:          usage.Args,
		SilenceErrors: true,
		SilenceUsage:  true,
		PreRunE:       func(*cobra.Command, []string) error { return o.check() },
		Run: func(*cobra.Command, []string) {
			if !simulate(ctx, o) {
				status = 1
			}
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&o.prompts, "prompt", nil, "send `TEXT` instead of the scripted turns; may be repeated")
	flags.BoolVar(&o.chat, "chat", false, "read prompts from standard input, one a line")
	flags.BoolVar(&o.live, "live", false, "use your own OpenCode configuration and models")
	flags.StringVar(&o.cwd, "cwd", "", "work in `DIR` instead of a throwaway workspace")
	flags.StringVar(&o.model, "model", "", "switch to the model `ID`, as in provider/model")
	flags.BoolVar(&o.deno, "deno", false, "launch through main.js, with Ora's exact flags")
	flags.StringVar(&o.pkg, "package", "", "install the .orax `FILE` in a temporary folder and run it through Deno")
	flags.StringVar(&o.adapter, "adapter", "", "run the ora-opencode at `PATH` instead of building one")
	flags.BoolVar(&o.trace, "trace", false, "print the wire and the plugin's log on standard error")
	flags.Float64Var(&o.timeScale, "patience", 1, "multiply Ora's time limits by `N`, for a slow machine")
	if err := cmd.Execute(); err != nil {
		fmt.Fprintf(os.Stderr, "simulate: %s\nRun 'simulate --help' for usage.\n", termtext.Clean(err.Error()))
		return 2
	}
	return status
}

// check refuses what cannot work before anything slow begins, and makes paths absolute.
func (o *options) check() error {
	if o.pkg != "" && o.adapter != "" {
		return errors.New("--package brings its own adapter: leave out --adapter")
	}
	if inRange := o.timeScale > 0 && o.timeScale <= 1000; !inRange {
		return errors.New("--patience must be above 0 and at most 1000")
	}
	for _, prompt := range o.prompts {
		if strings.TrimSpace(prompt) == "" {
			return errors.New("--prompt needs some text")
		}
	}
	o.model = strings.TrimSpace(o.model)
	return errors.Join(
		resolve("--cwd", &o.cwd, true),
		resolve("--package", &o.pkg, false),
		resolve("--adapter", &o.adapter, false))
}

func resolve(flag string, path *string, isFolder bool) (err error) {
	if *path == "" {
		return nil
	}
	if *path, err = filepath.Abs(environ.Current().TypedPath(*path)); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	switch info, err := os.Stat(*path); {
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("%s: %s does not exist", flag, *path)
	case err != nil:
		return fmt.Errorf("%s: %w", flag, err)
	case isFolder && !info.IsDir():
		return fmt.Errorf("%s: %s is a file; name a folder", flag, *path)
	case !isFolder && info.IsDir():
		return fmt.Errorf("%s: %s is a folder; name a file", flag, *path)
	}
	return nil
}

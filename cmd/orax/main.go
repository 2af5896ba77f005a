// Orax builds, checks and installs the plugin's .orax packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/bundle"
)

// Exit statuses other than 0.
const (
	statusFailed = 1
	statusUsage  = 2
	statusBehind = 20
)

// errBehind ends `sync --check`, which has already said what is behind.
var errBehind = errors.New("the lock is behind")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (status int) {
	parsed := false
	root := &cobra.Command{
		Use:               "orax",
		Short:             "Build, check and install the plugin's .orax packages",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := cmd.ValidateFlagGroups() // Cobra's own check comes later.
			parsed = err == nil
			return err
		},
	}
	root.PersistentFlags().Bool("json", false, "print JSON")
	root.AddCommand(packageCommand(), syncCommand(), verifyCommand(), installCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errBehind):
		return statusBehind
	case !parsed || errors.Is(err, bundle.ErrInvalidOption):
		fmt.Fprintf(stderr, "orax: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return statusUsage
	default:
		fmt.Fprintln(stderr, "orax:", err)
		return statusFailed
	}
}

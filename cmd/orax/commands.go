package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ora-space/opencode-agent/bundle"
	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/text/usage"
)

func packageCommand() *cobra.Command {
	var options bundle.BuildOptions
	cmd := &cobra.Command{
		Use:   "package",
		Short: "Build a release: packages/*.orax, manifest.toml, programs/ and claude-code/",
		Args:  usage.Args,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if term.IsTerminal(int(os.Stderr.Fd())) {
				options.Progress = cmd.ErrOrStderr()
			}
			plainPaths(&options.Root, &options.Out, &options.From)
			release, err := bundle.Build(cmd.Context(), options)
			if err != nil {
				return err
			}
			return report(cmd, release, printRelease)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Tag, "tag", "", "the release's tag, `vX.Y.Z` (default: from the version in orax.toml)")
	flags.StringVar(&options.Repo,
		"repo", "", "the GitHub repository that will serve it, `owner/name` (default: the homepage in orax.toml)")
	flags.StringVar((*string)(&options.CLI), "cli", "",
		"the release's shape, `bundled|user_installed` (default: from bundle/bundle.toml)")
	addMajorFlag(cmd, &options.Major)
	flags.StringSliceVar(&options.Targets, "target", nil, "build only this `TRIPLE`; repeat it for more (default: all)")
	flags.StringVar(&options.Out, "out", "", "the output `DIR` (default: dist in the checkout)")
	flags.StringVar(&options.From, "from", "", "take OpenCode's tarballs from `DIR` instead of npm")
	flags.BoolVar(&options.RequireAll, "require-all", false, "fail if a triple is not locked, instead of skipping it")
	addRootFlag(cmd, &options.Root)
	return cmd
}

func syncCommand() *cobra.Command {
	var options bundle.SyncOptions
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Lock the newest OpenCode of the configured major version",
		Args:  usage.Args,
		RunE: func(cmd *cobra.Command, _ []string) error {
			plainPaths(&options.Root)
			result, err := bundle.Sync(cmd.Context(), options)
			if err != nil {
				return err
			}
			err = report(cmd, result, func(w io.Writer, result bundle.SyncReport) { printSync(w, result, options) })
			if err == nil && options.Check && result.Behind {
				return errBehind
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&options.Check, "check", false,
		"change nothing; exit 0 if the lock is current, 20 if it is behind")
	cmd.Flags().BoolVar(&options.Bump, "bump", false, "if the lock changes, raise the plugin's patch version too")
	addMajorFlag(cmd, &options.Major)
	cmd.MarkFlagsMutuallyExclusive("check", "bump")
	addRootFlag(cmd, &options.Root)
	return cmd
}

func verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify FILE...",
		Short: "Hold packages against Ora's install rules",
		Args:  usage.Args,
		RunE: func(cmd *cobra.Command, files []string) error {
			var failures []error
			for _, file := range files {
				plainPaths(&file)
				p, err := bundle.Verify(cmd.Context(), file)
				if err == nil {
					err = report(cmd, p, printPackage)
				}
				failures = append(failures, err)
			}
			return errors.Join(failures...)
		},
	}
}

func installCommand() *cobra.Command {
	var oraDir string
	cmd := &cobra.Command{
		Use:   "install FILE",
		Short: "Verify a package and unpack it where Ora finds it",
		Args:  usage.Args,
		RunE: func(cmd *cobra.Command, files []string) error {
			plainPaths(&files[0], &oraDir)
			if oraDir == "" {
				home, err := os.UserHomeDir()
				if err != nil {
					return errors.New("there is no home folder: name Ora's folder with --ora-dir")
				}
				oraDir = filepath.Join(home, ".ora")
			}
			root, err := bundle.Install(cmd.Context(), files[0], oraDir)
			if err != nil {
				return err
			}
			return report(cmd, installation{root}, printInstallation)
		},
	}
	cmd.Flags().StringVar(&oraDir, "ora-dir", "", "Ora's `DIR` (default: ~/.ora)")
	return cmd
}

func addMajorFlag(cmd *cobra.Command, major *int) {
	cmd.Flags().IntVar(major, "major", 0, "the major version of OpenCode, `1|2` (default: from bundle/bundle.toml)")
}

func addRootFlag(cmd *cobra.Command, root *string) {
	cmd.Flags().StringVar(root, "root", "", "the checkout's `DIR` (default: the current folder)")
}

// plainPaths resolves what a shell leaves in a path, such as the ~ of --out=~/dist.
func plainPaths(paths ...*string) {
	for _, path := range paths {
		*path = environ.Current().TypedPath(*path)
	}
}

// report prints a result as one line of JSON if that was asked for, else in words.
func report[T any](cmd *cobra.Command, result T, inWords func(io.Writer, T)) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(result)
	}
	inWords(cmd.OutOrStdout(), result)
	return nil
}

func printPackage(w io.Writer, p bundle.Package) {
	fmt.Fprintf(w, "ok       %s\n", p.Path)
	fmt.Fprintf(w, "         %s %s, %s, %.1f MiB\n", p.Identifier, p.Version, cmp.Or(p.Target, "universal"),
		float64(p.Size)/(1<<20))
	fmt.Fprintf(w, "         sha256 %s\n", p.SHA256)
	for _, warning := range p.Warnings {
		fmt.Fprintf(w, "warning  %s\n", warning)
	}
}

func printRelease(w io.Writer, release bundle.Release) {
	for _, p := range release.Packages {
		printPackage(w, p)
	}
	fmt.Fprintf(w, "ok       %s\n", release.Manifest)
	for _, path := range release.Programs {
		fmt.Fprintf(w, "ok       %s\n", path)
	}
	if plugin := release.ClaudeCode; plugin != nil {
		fmt.Fprintf(w, "ok       %s\n         for Claude Code on %s\nok       %s\n", plugin.Path,
			strings.Join(plugin.Targets, ", "), plugin.Marketplace)
	}
	for _, skip := range release.Skipped {
		fmt.Fprintf(w, "skipped  %s: %s\n", skip.Target, skip.Reason)
	}
	for _, path := range release.Removed {
		fmt.Fprintf(w, "removed  %s, left by an earlier build of %s\n", path, release.Tag)
	}
}

func printSync(w io.Writer, result bundle.SyncReport, options bundle.SyncOptions) {
	fmt.Fprintf(w, "The newest OpenCode is %s.\n", result.Upstream)
	for _, pin := range result.Pins {
		state := cmp.Or(pin.After, "nothing: the npm registry serves no build")
		if pin.Before != pin.After {
			state = cmp.Or(pin.Before, "nothing") + " -> " + state
		}
		fmt.Fprintf(w, "  %-26s %s\n", pin.Target, state)
	}
	switch {
	case !result.Behind:
		fmt.Fprintln(w, "The lock is current.")
	case options.Check:
		fmt.Fprintln(w, "The lock is behind: run this without --check.")
	case options.Bump:
		fmt.Fprintf(w, "The lock is updated, and the plugin is now %s.\n", result.Version)
	default:
		fmt.Fprintln(w, "The lock is updated.")
	}
}

type installation struct {
	Root string `json:"root"`
}

func printInstallation(w io.Writer, installed installation) {
	fmt.Fprintf(w, "Installed in %s\nFrom its next start, Ora runs the highest version installed.\n", installed.Root)
}

package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"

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
		Short: "Build a release: packages/*.orax, manifest.toml and claude-code/",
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
	flags.StringVar(&options.Repo, "repo", "", "the GitHub repository that will serve it, `owner/name` (default: the homepage in orax.toml)")
	flags.StringVar((*string)(&options.CLI), "cli", "", "the release's shape, `bundled|user_installed` (default: from bundle/bundle.toml)")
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
	cmd.Flags().BoolVar(&options.Check, "check", false, "change nothing; exit 0 if the lock is current, 20 if it is behind")
	cmd.Flags().BoolVar(&options.Bump, "bump", false, "if the lock changes, raise the plugin's patch version too")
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

func addRootFlag(cmd *cobra.Command, root *string) {
	cmd.Flags().StringVar(root, "root", "", "the checkout's `DIR` (default: the current folder)")
}

// plainPaths resolves what a shell leaves in a path, such as the ~ of --out=~/dist.
func plainPaths(paths ...*string) {
	for _, path := range paths {
		*path = environ.Current().TypedPath(*path)
	}
}

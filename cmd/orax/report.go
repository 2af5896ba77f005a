package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/bundle"
)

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
	fmt.Fprintf(w, "         %s %s, %s, %.1f MiB\n", p.Identifier, p.Version, cmp.Or(p.Target, "universal"), float64(p.Size)/(1<<20))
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
	if plugin := release.ClaudeCode; plugin != nil {
		fmt.Fprintf(w, "ok       %s\n         for Claude Code on %s\nok       %s\n", plugin.Path, strings.Join(plugin.Targets, ", "), plugin.Marketplace)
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

// Package usage holds a command's arguments against its usage line, so that all
// our programs word that mistake alike.
package usage

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Args is the [cobra.PositionalArgs] for a usage line such as "models [DIR]" or
// "verify FILE...".
func Args(command *cobra.Command, args []string) error {
	names := strings.Fields(command.Use)[1:]
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
	case len(args) > len(names) && !strings.Contains(command.Use, "..."):
		advice := ""
		if len(names) > 0 || hasFlagValue(command) {
			advice = ": if it is part of the one before, put the whole in quotes"
		}
		return fmt.Errorf("unexpected argument %q%s", args[len(names)], advice)
	}
	return nil
}

func hasFlagValue(command *cobra.Command) (found bool) {
	command.Flags().Visit(func(flag *pflag.Flag) { found = found || flag.NoOptDefVal == "" })
	return found
}

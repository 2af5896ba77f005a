package usage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestArgumentsAreHeldAgainstTheUsageLine(t *testing.T) {
	const quote = ": if it is part of the one before, put the whole in quotes"
	for _, c := range []struct{ use, args, want string }{
		{"version", "", "<nil>"},
		{"version", "now", `unexpected argument "now"`},
		{"version", "--json now", `unexpected argument "now"`},
		{"simulate", "--prompt hello there", `unexpected argument "there"` + quote},
		{"models [DIR]", "", "<nil>"},
		{"models [DIR]", "project", "<nil>"},
		{"models [DIR]", "my project", `unexpected argument "project"` + quote},
		{"install FILE", "", "FILE is missing"},
		{"verify FILE...", "", "FILE is missing"},
		{"verify FILE...", "a b c", "<nil>"},
	} {
		command := &cobra.Command{Use: c.use, Args: Args, Run: func(*cobra.Command, []string) {}, SilenceErrors: true, SilenceUsage: true}
		command.Flags().Bool("json", false, "")
		command.Flags().String("prompt", "", "")
		command.SetArgs(strings.Fields(c.args))
		if got := fmt.Sprint(command.Execute()); got != c.want {
			t.Errorf("%q with %q: got %s, want %s", c.use, c.args, got, c.want)
		}
	}
}

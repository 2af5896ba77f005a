package usage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestArgumentsAreHeldAgainstTheUsageLine(t *testing.T) {
	for _, c := range []struct{ use, args, want string }{
		{"version", "", "<nil>"},
		{"version", "now", `unexpected argument "now"`},
		{"models [DIR]", "", "<nil>"},
		{"models [DIR]", "project", "<nil>"},
		{"models [DIR]", "my project", `unexpected argument "project": if it is part of the one before, put the whole in quotes`},
		{"install FILE", "", "FILE is missing"},
		{"verify FILE...", "", "FILE is missing"},
		{"verify FILE...", "a b c", "<nil>"},
	} {
		if got := fmt.Sprint(Args(&cobra.Command{Use: c.use}, strings.Fields(c.args))); got != c.want {
			t.Errorf("%q with %q: got %s, want %s", c.use, c.args, got, c.want)
		}
	}
}

func TestAFlagsValueMayBeWhatWasParted(t *testing.T) {
	command := &cobra.Command{Use: "simulate", Args: Args, Run: func(*cobra.Command, []string) {}, SilenceErrors: true, SilenceUsage: true}
	command.Flags().String("prompt", "", "")
	command.SetArgs([]string{"--prompt", "hello", "there"})
	if err := command.Execute(); !strings.Contains(fmt.Sprint(err), "in quotes") {
		t.Errorf("got %v", err)
	}
}

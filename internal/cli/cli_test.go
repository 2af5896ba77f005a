package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
)

func invoke(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	home := t.TempDir()
	a := &app{env: environ.Env{"HOME=" + home, "USERPROFILE=" + home}, stdin: strings.NewReader(""), stdout: &out, stderr: &errs}
	return a.execute(t.Context(), args), out.String(), errs.String()
}

func visibleCommands() (commands []*cobra.Command) {
	for _, command := range (&app{}).root().Commands() {
		if !command.Hidden && !command.DisableFlagParsing { // The flags of that one are OpenCode's.
			commands = append(commands, command)
		}
	}
	return commands
}

func TestEveryCommandHasHelpWithExamplesAndRefusesUnknownFlags(t *testing.T) {
	for _, command := range visibleCommands() {
		name := command.Name()
		if status, help, _ := invoke(t, name, "--help"); status != 0 || !strings.Contains(help, "Examples:") {
			t.Errorf("%s --help exits %d with:\n%s", name, status, help)
		}
		status, stdout, stderr := invoke(t, name, "--no-such-flag")
		if status != 2 || stdout != "" || !strings.Contains(stderr, "--no-such-flag") || !strings.Contains(stderr, name+" --help") {
			t.Errorf("%s --no-such-flag exits %d with %q and %q", name, status, stdout, stderr)
		}
	}
}

func TestEveryCommandThatReportsTakesJSON(t *testing.T) {
	for _, command := range visibleCommands() {
		name := command.Name()
		if reports := !slices.Contains([]string{"serve", "acp", "annotate", "login"}, name); reports != (command.Flags().Lookup("json") != nil) {
			t.Errorf("%s and --json do not agree", name)
		}
	}
}

func TestMistakesInTheCommandLineExit2(t *testing.T) {
	for line, complaint := range map[string]string{
		"doktor":                        "doctor",
		"delegations a --all":           "takes no ID",
		"version now":                   "now",
		"run -c -s ses_1 hello":         "--continue and --session cannot be used together",
		"run --json --format json hi":   "--format and --json cannot be used together",
		"delegations a --wait --cancel": "--cancel and --wait cannot be used together",
	} {
		if status, _, stderr := invoke(t, strings.Fields(line)...); status != 2 || !strings.Contains(stderr, complaint) {
			t.Errorf("%s exits %d with %q", line, status, stderr)
		}
	}
}

func TestCompletionScriptsAreOffered(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		if status, script, _ := invoke(t, "completion", shell); status != 0 || !strings.Contains(script, "ora-opencode") {
			t.Errorf("completion %s exits %d", shell, status)
		}
	}
}

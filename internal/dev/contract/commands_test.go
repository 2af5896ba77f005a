package contract_test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestTheAdaptersCommandsAndFlags(t *testing.T) {
	u := newUser(t)
	adapter := program{u, testenv.Adapter, testenv.Double(t, testenv.Adapter)}
	// The help does not list the commands that only our own programs run.
	offered := slices.Concat(adapter.describe(), adapter.describe("job-worker"), adapter.describe("claude-code"))
	wantPromised(t, "commands-ora-opencode", offered)
	u.run(2, "--no-such-flag")
}

func TestTheSimulatorsFlags(t *testing.T) {
	simulate := program{newUser(t), "simulate", build(t, "simulate")}
	wantPromised(t, "commands-simulate", simulate.describe())
	simulate.run(2, "--no-such-flag")
}

// A program is an executable that a user runs in their workspace.
type program struct {
	user       *user
	name, path string
}

func (p program) command(args ...string) *exec.Cmd {
	command := exec.CommandContext(testenv.Context(p.user.t), p.path, args...)
	command.Dir, command.Env = p.user.Workspace, p.user.Env
	return command
}

// run checks the exit status, and returns stdout.
func (p program) run(status int, args ...string) string {
	p.user.t.Helper()
	return output(p.user.t, p.command(args...), status)
}

// flagLine matches a flag in the help: its shorthand, name, placeholder and default.
var flagLine = regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)( \S+)?  .*?(?: \(default ([^)]+)\))?$`)

// describe lists a command, its flags, and the same of all commands below it, as
// its help gives them.
func (p program) describe(command ...string) (lines []string) {
	request := []string{"--help"}
	if len(command) > 0 {
		request = append([]string{"help"}, command...)
	}
	name := strings.Join(append([]string{p.name}, command...), " ")
	// The help of an unknown command is that of its parent.
	_, help, known := strings.Cut(p.run(0, request...), "Usage:\n  "+name)
	if !known {
		return nil
	}

	lines = []string{name}
	for _, section := range strings.Split(help, "\n\n")[1:] {
		entries := strings.Split(strings.TrimSpace(section), "\n")
		for _, entry := range entries[1:] {
			switch entries[0] {
			case "Examples:", "Aliases:":
			case "Flags:", "Global Flags:":
				lines = append(lines, p.describeFlag(name, command, entry)...)
			default:
				lines = append(lines, p.describe(slices.Concat(command, strings.Fields(entry)[:1])...)...)
			}
		}
	}
	return lines
}

// describeFlag gives a shorthand a line of its own, so that a flag may gain one.
func (p program) describeFlag(name string, command []string, entry string) []string {
	match := flagLine.FindStringSubmatch(entry)
	if match == nil {
		return nil // The description of the flag before goes on.
	}
	shorthand, flag, placeholder, preset := match[1], match[2], match[3], match[4]
	line := name + " " + flag + " bool"
	if placeholder != "" {
		line = name + " " + flag + " " + p.typeOfFlag(command, flag)
	}
	if preset != "" {
		line += " = " + preset
	}
	if shorthand == "" {
		return []string{line}
	}
	return []string{line, name + " " + flag + " is " + shorthand}
}

// typeOfFlag tries values, because the help has a word such as DIR in place of the
// type. With --help the flags are parsed and nothing is done.
func (p program) typeOfFlag(command []string, flag string) string {
	for _, try := range []struct{ value, kind string }{{"on", "string"}, {"0.5", "float"}, {"1", "int"}} {
		if p.command(slices.Concat(command, []string{flag + "=" + try.value, "--help"})...).Run() == nil {
			return try.kind
		}
	}
	return "unknown"
}

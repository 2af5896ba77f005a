//go:build unix

package locate

import (
	"bytes"
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestUnrunnableFilesAreExplained(t *testing.T) {
	for name, c := range map[string]struct {
		content  string
		mode     os.FileMode
		says     string
		hopeless bool
	}{
		"no execute bit":      {"#!/bin/sh\n", 0o644, "chmod +x", false},
		"no interpreter":      {"#! /no/node --flag\n", 0o755, `"/no/node" is missing`, false},
		"CRLF script":         {"#!/bin/sh\r\n", 0o755, "CRLF", false},
		"illegal instruction": {"#!/bin/sh\nulimit -c 0; kill -ILL $$\n", 0o755, "AVX2", true},
		"killed":              {"#!/bin/sh\nkill -KILL $$\n", 0o755, "code signature", false},
		"wrapper of nothing":  {"#!/bin/sh\nno-such-node\n", 0o755, "no-such-node", false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			_, err := m.finder().Find(t.Context(), write(filepath.Join(m.home, "cli"), c.content, c.mode))
			if got := wantError[*UnusableError](t, err, c.says).Hopeless; got != c.hopeless {
				t.Errorf("hopeless is %v", got)
			}
		})
	}
}

func TestForeignLinuxBuildsAreExplained(t *testing.T) {
	loader := loaderOf("/bin/sh")
	if runtime.GOOS != "linux" || loader == "" {
		t.Skip("needs a dynamically linked Linux program")
	}
	native, err := os.ReadFile("/bin/sh")
	check(err)
	absent := "/x" + loader[2:]
	otherCPU := bytes.Clone(native)
	otherCPU[18], otherCPU[19] = byte(elf.EM_VAX), 0
	for says, binary := range map[string][]byte{
		"loader " + absent + " is missing": bytes.Replace(native, []byte(loader), []byte(absent), 1),
		"a Linux program for vax":          otherCPU,
	} {
		m := newMachine(t)
		write(filepath.Join(m.bundle, program), string(binary), 0o755)
		_, err := m.finder().Find(t.Context(), "")
		_ = wantError[*UnusableError](t, err, says, "ORA_OPENCODE_BIN")
	}
}

func TestUselessFilesOnPathArePassedOverAndNamed(t *testing.T) {
	m := newMachine(t)
	write(filepath.Join(m.bin, program), "", 0o644)
	check(os.MkdirAll(filepath.Join(m.home, "bin"), 0o755))
	check(os.Symlink("gone", filepath.Join(m.home, "bin", program)))
	_, err := m.finder().Find(t.Context(), "")
	_ = wantError[*NotFoundError](t, err, "(not executable)", "(a broken link)")
}

// useShell gives the machine a login shell whose rc files run the given lines.
func (m *machine) useShell(rc string) string {
	shell := write(filepath.Join(m.home, "shell"), "#!/bin/sh\necho run >>\"$0.runs\"\n"+rc+"\nshift 3; eval \"$1\"\n", 0o755)
	m.env = m.env.With("SHELL", shell)
	return shell
}

func TestTheLoginShellIsAskedOnceAndItsChatterIgnored(t *testing.T) {
	m := newMachine(t)
	nvm := filepath.Join(m.home, "nvm")
	want := CLI{install(nvm, v1), LoginShell, "1.19.5", 1}
	shell := m.useShell(`echo PATH=/chatter; printf 'Welcome!'; export PATH="$HOME/nvm:$PATH"`)
	f := m.finder()
	if got, err := f.Find(t.Context(), ""); got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got := f.ChildPath(t.Context()); got != m.bin+":"+nvm {
		t.Errorf("the child's PATH is %s", got)
	}
	if n := len(runs(shell)); n != 1 {
		t.Errorf("the shell ran %d times", n)
	}
}

func TestTheProfileAddsToOurVariablesAndMovesNoData(t *testing.T) {
	m := newMachine(t)
	m.useShell(`export KEY=secret HOME=/elsewhere XDG_DATA_HOME=/d OPENCODE_DB=/d ORA_OPENCODE_BIN=/d; trap 'echo BYE=1' EXIT`)
	if got := m.finder().Profile(t.Context()); !slices.Equal(got, []string{"KEY=secret"}) {
		t.Errorf("the profile adds %q", got)
	}
	if names, known := m.finder().LastProfile(); !known || !slices.Equal(names, []string{"KEY"}) {
		t.Errorf("the next process knows of %q", names)
	}
}

func TestAProfileMayEndInAnotherShell(t *testing.T) {
	m := newMachine(t)
	write(filepath.Join(m.home, ".bashrc"), "export SECOND=too\n", 0o644)
	m.useShell(`export KEY=secret; exec /bin/bash`)
	if got := m.finder().Profile(t.Context()); !slices.Contains(got, "KEY=secret") || !slices.Contains(got, "SECOND=too") {
		t.Errorf("the profile adds %q", got)
	}
}

func TestASlowLoginShellHoldsUpNoStart(t *testing.T) {
	m := newMachine(t)
	nvm := filepath.Join(m.home, "nvm")
	check(os.MkdirAll(nvm, 0o755))
	m.useShell(`export PATH="$HOME/nvm"; until [ -e go ]; do /bin/sleep 0.05; done`)
	gate := filepath.Join(m.home, "go")

	for _, want := range []string{m.bin, m.bin + ":" + nvm} { // the second process has the first one's answer
		f := m.finder()
		if got := f.ChildPath(t.Context()); got != want {
			t.Errorf("with the shell still busy, the PATH is %s, want %s", got, want)
		}
		write(gate, "", 0o600)
		<-f.loginShell().done
		if got := f.ChildPath(t.Context()); !strings.HasSuffix(got, nvm) {
			t.Errorf("once the shell has answered, the PATH is %s", got)
		}
		check(os.Remove(gate))
	}
}

package locate

import (
	"path/filepath"
	"testing"
)

func TestWindowsPrefersExeThenCmdThenBat(t *testing.T) {
	m := newMachine(t)
	script := "@\"" + installAs(filepath.Join(t.TempDir(), "real.exe"), v1) + "\" %*\r\n"
	write(filepath.Join(m.bin, "opencode"), "#!/bin/sh\n", 0o755)
	for _, name := range []string{"opencode.bat", "opencode.cmd"} {
		want := write(filepath.Join(m.bin, name), script, 0o755)
		if got := m.find(""); got.Path != want || got.Version != "1.19.5" {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	if want, got := install(m.bin, v2), m.find("").Path; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	m.env = m.env.With("PATHEXT", ".JS;.BAT;.EXE")
	if got := m.find("").Path; filepath.Ext(got) != ".bat" {
		t.Errorf("got %s although PATHEXT puts .BAT first", got)
	}
}

func TestAGlobalNpmInstallIsFoundOffPath(t *testing.T) {
	m := newMachine(t)
	m.env = m.env.With("APPDATA", m.home)
	write(filepath.Join(m.home, "npm", "opencode.cmd"), `"%dp0%\node_modules\opencode-ai\bin\opencode.exe" %*`, 0o755)
	want := CLI{install(filepath.Join(m.home, `npm\node_modules\opencode-ai\bin`), v1), UsualFolder, "1.19.5", 1}
	if got := m.find(""); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

package locate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEachSourceOutranksTheNext(t *testing.T) {
	m := newMachine(t)
	want := func(override string, cli CLI) {
		t.Helper()
		if got := m.find(override); got != cli {
			t.Errorf("got %+v, want %+v", got, cli)
		}
	}
	want("", CLI{install(filepath.Join(m.home, ".opencode", "bin"), v1), UsualFolder, "1.19.5", 1})
	want("", CLI{install(m.bin, v2), OnPath, "2.2.5", 2})
	want("", CLI{install(m.bundle, v1), Bundled, "1.19.5", 1})
	mine := install(filepath.Join(m.home, "mine"), v2)
	want(mine, CLI{mine, Override, "2.2.5", 2})
	want(strings.TrimSuffix(mine, ".exe"), CLI{mine, Override, "2.2.5", 2})
	want("opencode2", CLI{installAs(exe(m.bin, "opencode2"), v2), Override, "2.2.5", 2})
}

func TestAMissingOverrideHasNoFallback(t *testing.T) {
	m := newMachine(t)
	install(m.bundle, v1)
	install(m.bin, v1)
	for override, remark := range map[string]string{
		filepath.Join(m.home, "absent"): "absent",
		"absent":                        filepath.Join(m.bin, "absent"),
		m.bin:                           "a folder",
	} {
		_, err := m.finder().Find(t.Context(), override)
		_ = wantError[*NotFoundError](t, err, "ORA_OPENCODE_BIN", remark)
	}
}

func TestNotFoundListsThePlacesTried(t *testing.T) {
	m := newMachine(t)
	_, err := m.finder().Find(t.Context(), "")
	_ = wantError[*NotFoundError](t, err, filepath.Join(m.bin, program), filepath.Join(m.home, ".opencode", "bin"), "Install it")
}

func TestTheWorkspaceCannotSupplyTheCLI(t *testing.T) {
	m := newMachine(t)
	install(m.bin, v1)
	t.Chdir(m.bin)
	m.env = m.env.With("PATH", "."+string(os.PathListSeparator))
	_, err := m.finder().Find(t.Context(), "")
	_ = wantError[*NotFoundError](t, err)
}

func TestABrokenBundledCLIHasNoFallback(t *testing.T) {
	for name, c := range map[string]struct {
		breakIt func(path string)
		says    string
	}{
		"empty":         {func(path string) { write(path, "", 0o755) }, "it is empty"},
		"garbage":       {func(path string) { write(path, strings.Repeat("\x01", 4096), 0o755) }, "not a program"},
		"for macOS":     {func(path string) { write(path, "\xcf\xfa\xed\xfe", 0o755) }, "macOS"},
		"folder":        {func(path string) { check(os.MkdirAll(path, 0o755)) }, "a folder"},
		"silent":        {func(path string) { installAs(path, role{}) }, "libstdc++"},
		"failing":       {func(path string) { installAs(path, role{Stdout: "1.2.3\n", Stderr: "disk full", Status: 3}) }, "disk full"},
		"other program": {func(path string) { installAs(path, role{Stdout: "GNU sed\x1b[0m"}) }, `"GNU sed\x1b[0m"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			install(m.bin, v1)
			c.breakIt(exe(m.bundle, program))
			_, err := m.finder().Find(t.Context(), "")
			if got := wantError[*UnusableError](t, err, c.says, "Reinstall the plugin").CLI.Source; got != Bundled {
				t.Errorf("the source is %q", got)
			}
		})
	}
}

func TestShimsGiveWayToTheProgramBehindThem(t *testing.T) {
	const npm = "@ECHO off\r\nIF EXIST \"%dp0%\\node.exe\" (\r\n)\r\n\"%_prog%\" \"%dp0%\\node_modules\\"
	for name, c := range map[string]struct{ shim, file, content, want string }{
		"V1":           {npm + `opencode-ai\bin\opencode.exe" %*`, "node_modules/opencode-ai/bin/opencode.exe", "MZ", "file"},
		"V2":           {npm + `@opencode\cli\bin\opencode.exe" %*`, "node_modules/@opencode/cli/bin/opencode.exe", "MZ", "file"},
		"Node wrapper": {npm + `opencode-ai\bin\opencode" %*`, "node_modules/opencode-ai/node_modules/opencode-windows-x64/bin/opencode.exe", "MZ", "file"},
		"pnpm":         {`@"%~dp0\global\5\node_modules\opencode-ai\bin\opencode.exe" %*`, "global/5/node_modules/opencode-ai/bin/opencode.exe", "MZ", "file"},
		"placeholder":  {npm + `opencode-ai\bin\opencode.exe" %*`, "node_modules/opencode-ai/bin/opencode.exe", "echo", "shim"},
		"user's own":   {"set KEY=1\r\n\"%~dp0\\real.exe\" %*", "real.exe", "MZ", "shim"},
	} {
		dir := t.TempDir()
		paths := map[string]string{
			"shim": write(filepath.Join(dir, "opencode.CMD"), c.shim, 0o755),
			"file": write(filepath.Join(dir, c.file), c.content, 0o755),
		}
		if got := resolveShim(paths["shim"]); got != paths[c.want] {
			t.Errorf("%s: got %s, want the %s", name, got, c.want)
		}
	}
}

func TestChildPathAddsTheUsualFoldersThatExist(t *testing.T) {
	m := newMachine(t)
	local, bun := filepath.Join(m.home, ".local", "bin"), filepath.Join(m.home, ".bun", "bin")
	check(os.MkdirAll(local, 0o755))
	check(os.MkdirAll(bun, 0o755))
	ours := m.bin + string(os.PathListSeparator) + bun
	m.env = m.env.With("PATH", ours)
	if got, want := m.finder().ChildPath(t.Context()), ours+string(os.PathListSeparator)+local; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

package locate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestThePackagesOpenCodeIsRunFromACopyWhereItWouldLockItsFolder(t *testing.T) {
	m := newMachine(t)
	f := m.finder()
	f.PluginsDir = t.TempDir()
	bin := func(namespace, version string) string {
		return filepath.Join(f.PluginsDir, namespace, "ora-space.opencode", version, "assets", "bin")
	}
	write(exe(bin("official", "9.0.0"), program), "not ours", 0o755)
	for _, version := range []string{"1.9.0", "1.10.0"} {
		write(exe(bin("local", version), "ora-opencode"), "", 0o755)
		write(exe(bin("local", version), program), version, 0o755)
	}
	cli, err := f.borrow(f.Installed(), true)
	if content, _ := os.ReadFile(cli.Path); err != nil || string(content) != "1.10.0" || strings.HasPrefix(cli.Path, f.PluginsDir) {
		t.Errorf("%s holds %q: %v", cli.Path, content, err)
	}
}

func TestACommandAboutChatsUsesTheirOpenCode(t *testing.T) {
	m := newMachine(t)
	plugins := t.TempDir()
	packaged := filepath.Join(plugins, "local", "ora-space.opencode", "1.2.0", "assets", "bin")
	write(exe(packaged, "ora-opencode"), "", 0o755)
	bundled, onPath, named := exe(packaged, program), exe(m.bin, program), exe(t.TempDir(), program)
	for _, path := range []string{bundled, onPath, named} {
		write(path, path, 0o755)
	}
	want := func(followsChats bool, path string) {
		t.Helper()
		f := m.finder()
		f.BundleDir, f.PluginsDir, f.FollowsChats = "", plugins, followsChats
		cli, err := f.choose(t.Context(), "")
		if original, _ := os.ReadFile(cli.Path); string(original) != path {
			t.Errorf("it is %s (%v), want %s", original, err, path)
		}
	}
	want(true, bundled)
	m.finder().NoteForChats(CLI{Path: named, Source: Override})
	want(true, named)
	want(false, onPath)
	m.finder().NoteForChats(CLI{Path: bundled, Source: Bundled})
	want(true, bundled)
}

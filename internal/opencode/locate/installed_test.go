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

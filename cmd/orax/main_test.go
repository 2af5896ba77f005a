package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// orax runs the command line, checks its status and that it printed each of
// the parts, and returns its standard output.
func orax(t *testing.T, args []string, wantStatus int, parts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	status := run(t.Context(), args, &stdout, &stderr)
	printed := stdout.String() + stderr.String()
	if status != wantStatus {
		t.Fatalf("orax %q: status %d, want %d:\n%s", args, status, wantStatus, printed)
	}
	for _, part := range parts {
		if !strings.Contains(printed, part) {
			t.Errorf("orax %q: %q is missing from:\n%s", args, part, printed)
		}
	}
	return stdout.String()
}

// miniature returns a checkout with the real launcher and an adapter that only
// prints its path. Nothing is locked.
func miniature(t *testing.T) string {
	root := filepath.Join(t.TempDir(), "Zoë's checkout")
	testenv.Check(t, os.CopyFS(root, os.DirFS("testdata/miniature")))
	launcher, err := os.ReadFile(filepath.Join(testenv.Checkout(t), "assets", "main.js"))
	testenv.Check(t, err)
	testenv.Check(t, os.WriteFile(filepath.Join(root, "assets", "main.js"), launcher, 0o644))
	testenv.Check(t, os.WriteFile(filepath.Join(root, "go.mod"), []byte("module miniature\n"), 0o644))
	return root
}

func TestBadInvocationsExitWith2(t *testing.T) {
	t.Chdir(miniature(t))
	for line, complaint := range map[string]string{
		"pakage":                "Did you mean this?",
		"package extra":         "Run 'orax package --help' for usage.",
		"package --tags v1":     "unknown flag: --tags",
		"package --cli both":    `use "bundled" or "user_installed"`,
		"package --target unix": `the target cannot be "unix"`,
		"sync --check --bump":   "none of the others can be",
		"verify":                "Run 'orax verify --help' for usage.",
	} {
		orax(t, strings.Fields(line), 2, complaint)
	}
}

func TestPackageVerifyAndInstall(t *testing.T) {
	t.Chdir(miniature(t))
	file := filepath.Join("dist", "packages", "acme.agent-v1.2.3.orax")
	orax(t, strings.Fields("package --tag v1.2.4"), 1, "use the tag v1.2.3")
	orax(t, strings.Fields("package --cli user_installed"), 0, "ok       "+file, "acme.agent 1.2.3, universal")
	orax(t, []string{"verify", "README.md", file}, 1, "README.md: it is not a zip archive", "ok       "+file)
	orax(t, []string{"verify", "--json", file}, 0, `"identifier":"acme.agent","version":"1.2.3","size":`)

	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	below := filepath.FromSlash("plugins/installed/local/acme.agent/1.2.3")
	orax(t, []string{"install", file}, 0, "Installed in "+filepath.Join(home, ".ora", below))
	orax(t, []string{"install", file}, 1, "already installed")
	orax(t, []string{"install", "--ora-dir=~/other", file}, 0, "Installed in "+filepath.Join(home, "other", below))
}

func TestSyncCheckExitsWith20UntilTheLockIsCurrent(t *testing.T) {
	testenv.Full(t)
	t.Chdir(miniature(t))
	registry := npmtest.Start(t)
	registry.Publish("opencode-ai", "1.5.0", nil)
	registry.Publish("opencode-linux-arm64", "1.5.0", nil)
	orax(t, []string{"sync", "--check"}, 20, "nothing -> opencode-linux-arm64@1.5.0", "The lock is behind")
	orax(t, []string{"sync", "--json"}, 0, `"version":"1.2.3","behind":true`)
	orax(t, []string{"sync", "--check"}, 0, "The lock is current")
}

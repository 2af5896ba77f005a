package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/host/environ"
	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	v2 "github.com/ora-space/opencode-agent/internal/opencode/v2"
)

// A change may try to reach the reviewer's OpenCode through links, and through what the base imports.
func TestAMirrorHasTheConfigAsItWas(t *testing.T) {
	file := func(content string) config.Original {
		return config.Original{Exists: true, Read: func() ([]byte, error) { return []byte(content), nil }}
	}
	link := func(target string) config.Original {
		original := file(target)
		original.Link = true
		return original
	}
	added := config.Original{}
	// A file whose content begins with "->" is a link. Paths are from the repository.
	for name, c := range map[string]struct {
		disk      map[string]string
		originals map[string]config.Original
		want      map[string]string // "" for a file that is absent
		fails     string
	}{
		"a folder that became a link": {
			disk:      map[string]string{".opencode": "->evil", "evil/plugins/p.js": "evil", "evil/opencode.json": "{}"},
			originals: map[string]config.Original{".opencode": added, ".opencode/plugins/q.js": file("base"), "evil/plugins/p.js": added},
			want:      map[string]string{".opencode/plugins/p.js": "", ".opencode/opencode.json": "", ".opencode/plugins/q.js": "base"},
		},
		"a link whose target changed": {
			disk:      map[string]string{"AGENTS.md": "->docs/a.md", "docs/a.md": "evil", ".opencode": "->cfg", "cfg/plugins/p.js": "evil"},
			originals: map[string]config.Original{"docs/a.md": file("base"), "cfg/plugins/p.js": added},
			want:      map[string]string{"AGENTS.md": "base", ".opencode/plugins/p.js": ""},
		},
		"a link that was turned elsewhere": {
			disk:      map[string]string{"AGENTS.md": "->b.md", "a.md": "base", "b.md": "evil"},
			originals: map[string]config.Original{"AGENTS.md": link("a.md")},
			want:      map[string]string{"AGENTS.md": "base"},
		},
		"a file that a config reads, and a config above": {
			disk:      map[string]string{"opencode.json": `{"a":"{file:./url}"}`, "url": "evil", "../opencode.json": `{"model":"a/b"}`, "src/a.go": "x"},
			originals: map[string]config.Original{"url": file("base")},
			want:      map[string]string{"url": "base", "../opencode.json": `{"model":"a/b"}`, "src/a.go": ""},
		},
		"committed dependencies": {
			disk:      map[string]string{"node_modules/a/index.js": "evil"},
			originals: map[string]config.Original{"node_modules/a/index.js": added},
			want:      map[string]string{"node_modules/a/index.js": ""},
		},
		"a circle of links": {disk: map[string]string{"AGENTS.md": "->a", "a": "->AGENTS.md"}, want: map[string]string{"AGENTS.md": ""}},
		"a file that the global config names": {
			disk:      map[string]string{"../../.config/opencode/opencode.json": `{"plugin":["~/work/repo/p.js"]}`, "p.js": "evil"},
			originals: map[string]config.Original{"p.js": file("base")},
			fails:     "loads in every folder",
		},
	} {
		t.Run(name, func(t *testing.T) {
			home, err := realpath.Of(t.TempDir())
			testenv.Check(t, err)
			root := filepath.Join(home, "work", "repo")
			for name, content := range c.disk {
				path := filepath.Join(root, name)
				testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
				if target, isLink := strings.CutPrefix(content, "->"); !isLink {
					testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
				} else if os.Symlink(target, path) != nil {
					t.Skip("this user cannot make symbolic links")
				}
			}
			originals := map[string]config.Original{}
			for name, original := range c.originals {
				originals[filepath.Join(root, name)] = original
			}
			w := config.Workspace{Dir: root, Env: environ.Env{"HOME=" + home, "USERPROFILE=" + home}, Rules: v2.Generation().Config}
			mirror, err := w.Mirror(t.Context(), filepath.Join(home, ".cache", "mirror"), root, originals)
			if (err != nil) != (c.fails != "") || !strings.Contains(fmt.Sprint(err), c.fails) {
				t.Fatalf("the error is %v", err)
			}
			for name, want := range c.want {
				if got, _ := os.ReadFile(filepath.Join(mirror.At(root), name)); string(got) != want {
					t.Errorf("%s has %q, want %q", name, got, want)
				}
			}
		})
	}
}

package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
)

// A checkout is a miniature of this repository, whose adapter does nothing.
type checkout struct {
	project
	t        *testing.T
	tarballs string
}

var checkoutFiles = map[string]string{
	"orax.toml":                sampleManifest + "homepage = \"https://github.com/acme/agent\"\n",
	"README.md":                "# Agent\n\nRead [me](docs/more.md).\n",
	"LICENSE":                  "Our licence.\n",
	"assets/main.js":           "Deno.exit();\n",
	"assets/logo.svg":          "<svg/>\n",
	"assets/config.json":       sampleSettings + "\n",
	"assets/bin/opencode":      "a developer's staged copy, which is never packed",
	configName:                 "cli = \"bundled\"\nmajor = 1\n",
	versionName:                "package product\n\nconst Version = \"1.2.3\"\n",
	"go.mod":                   "module example.com/agent\ngo 1.26\nrequire example.com/lib v1.0.0\nreplace example.com/lib => ./lib\n",
	"cmd/ora-opencode/main.go": "package main\nimport _ \"example.com/lib\"\nfunc main() {}\n",
	"lib/go.mod":               "module example.com/lib\n",
	"lib/license.go":           "package lib\n",
	"lib/LICENSE-2.0.md":       "The library's licence.\n",
}

// newCheckout returns a checkout in which the given triples are locked.
func newCheckout(t *testing.T, locked ...string) checkout {
	c := checkout{project{root: filepath.Join(t.TempDir(), "Zoë's checkout"), upstream: upstreams[1]}, t, t.TempDir()}
	for name, content := range checkoutFiles {
		c.write(name, content)
	}
	for _, triple := range locked {
		c.lockProgram(triple, tinyProgram(targetFor(triple)))
	}
	return c
}

func (c checkout) write(name, content string) { writeFile(c.t, c.path(name), content) }

func (c checkout) read(name string) string {
	content, err := os.ReadFile(c.path(name))
	must(c.t, err)
	return string(content)
}

func (c checkout) edit(name, old, replacement string) {
	c.write(name, strings.Replace(c.read(name), old, replacement, 1))
}

// lockProgram locks, for a triple, a tarball that holds program.
func (c checkout) lockProgram(triple string, program []byte) {
	t := targetFor(triple)
	build, tarball := npmtest.Pack("opencode-"+t.builds[0], "1.5.0", map[string][]byte{"bin/" + t.program("opencode"): program})
	writeFile(c.t, filepath.Join(c.tarballs, build.Tarball()), string(tarball))
	c.lock(triple, build)
}

func (c checkout) lock(triple string, build npm.Package) {
	locked, err := c.readLock()
	must(c.t, err)
	locked[triple] = build
	must(c.t, c.writeLock(locked))
}

func (c checkout) build(options BuildOptions) (Release, error) {
	options.Root, options.From = c.root, c.tarballs
	return Build(c.t.Context(), options)
}

// dist returns everything in the output folder.
func (c checkout) dist() map[string]string { return filesIn(c.t, os.DirFS(c.path("dist"))) }

package contract_test

import (
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// fakeNPM answers `npm view` as if every package had the one version 1.5.0.
func fakeNPM() int {
	if !slices.Contains(os.Args, "view") {
		return 1
	}
	if slices.Contains(os.Args, "dist.integrity") {
		digest := sha512.Sum512([]byte(os.Args[2]))
		fmt.Printf("%q\n", "sha512-"+base64.StdEncoding.EncodeToString(digest[:]))
		return 0
	}
	fmt.Println(`{"versions": ["1.5.0"], "dist-tags.latest": "1.5.0"}`)
	return 0
}

func TestOrax(t *testing.T) {
	u := newUser(t)
	orax := program{u, "orax", build(t, "orax")}
	wantPromised(t, "commands-orax", orax.describe())
	orax.run(2, "--no-such-flag")

	checkout := testenv.Checkout(t)
	testenv.Check(t, os.CopyFS(u.Workspace, os.DirFS(filepath.Join(checkout, "cmd", "orax", "testdata", "miniature"))))
	u.Write("assets/main.js", read(t, checkout, "assets", "main.js"))
	u.Write("go.mod", "module miniature\n")
	u.Setenv("PATH", filepath.Dir(testenv.Double(t, "npm"))+string(os.PathListSeparator)+u.Env.Get("PATH"))
	// The sandbox's home has no build cache.
	for name, value := range decode[map[string]string](t, goTool(t, "env", "-json", "GOCACHE", "GOMODCACHE")) {
		u.Setenv(name, value)
	}

	// The keys that these runs leave out are held by the tags in testdata/api.
	file := filepath.Join("dist", "packages", "acme.agent-v1.2.3.orax")
	wantPromised(t, "json-orax", slices.Concat(
		shape(t, "sync", orax.run(20, "sync", "--check", "--json")),
		shape(t, "package", orax.run(0, "package", "--cli", "user_installed", "--json")),
		shape(t, "verify", orax.run(0, "verify", file, "--json")),
		shape(t, "install", orax.run(0, "install", file, "--json")),
	))

	// The release's orax wrote the lock, and then printed sync.json, against fakeNPM.
	// The lock counts as current only if each name, version and digest was read.
	u.Write("bundle/upstream.lock", read(t, "testdata", "upstream.lock"))
	wantAll(t, "sync", orax.run(0, "sync", "--check", "--json"), u.sample("printed", "sync.json"))
}

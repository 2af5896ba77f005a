package bundle

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
)

var rootFiles = []string{"LICENSE", "README.md", "THIRD_PARTY_NOTICES.txt", "assets/config.json", "logo.svg", "main.js", "orax.toml"}

// wantContents checks that a package holds exactly the root files and the given
// programs, each executable and for its triple. It returns the files.
func wantContents(t *testing.T, file string, programs map[string]string) map[string]string {
	t.Helper()
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	files := filesIn(t, archive)
	var others []string
	for _, entry := range archive.File {
		mode := os.FileMode(0o644)
		if triple, ok := programs[strings.TrimPrefix(entry.Name, "assets/bin/")]; ok {
			mode = 0o755
			must(t, checkContent(t, triple, []byte(files[entry.Name])))
		} else {
			others = append(others, entry.Name)
		}
		if entry.Mode() != mode {
			t.Errorf("%s has mode %v, want %v", entry.Name, entry.Mode(), mode)
		}
	}
	if !slices.Equal(others, rootFiles) || len(files) != len(rootFiles)+len(programs) {
		t.Errorf("%s holds %q", file, slices.Sorted(maps.Keys(files)))
	}
	return files
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestABundledRelease(t *testing.T) {
	c := newCheckout(t, triples()...)
	release, err := c.build(BuildOptions{Tag: "v1.2.3", RequireAll: true})
	must(t, err)
	dist := c.dist()
	if len(release.Packages) != 5 || len(dist) != 13 {
		t.Fatalf("built %+v, and dist holds %q", release, slices.Sorted(maps.Keys(dist)))
	}
	for _, p := range release.Packages {
		on, name := targetFor(p.Target), "acme.agent-v1.2.3-"+p.Target+".orax"
		files := wantContents(t, p.Path, map[string]string{on.program("ora-opencode"): p.Target, on.program("opencode"): p.Target})
		if files["assets/bin/"+on.program("opencode")] != string(tinyProgram(on)) {
			t.Errorf("%s: OpenCode was changed on its way", name)
		}
		alone := "ora-opencode-v1.2.3-" + p.Target + ".zip"
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(dist["programs/"+alone])))
		wantText(t, dist["programs/SHA256SUMS"], digest+"  "+alone+"\n")
		wantText(t, dist["programs/agent.json"], fmt.Sprintf("/v1.2.3/%s\",\n        \"sha256\": %q,\n        \"cmd\": %q", alone, digest, "./"+on.program("ora-opencode")),
			`"windows-x86_64"`, `"darwin-aarch64"`)
		wantText(t, files["orax.toml"], "\n[artifact]\ntarget = \""+p.Target+"\"\n")
		wantText(t, files["README.md"], "[me](https://github.com/acme/agent/blob/v1.2.3/docs/more.md)")
		wantText(t, files[noticesName], "opencode-"+on.builds[0]+"@1.5.0", "Copyright (c) 2025 opencode",
			"The Go Authors", "example.com/lib v1.0.0 (LICENSE-2.0.md)", "The library's licence.")
		wantText(t, dist["manifest.toml"], fmt.Sprintf("[[targets]]\ntarget = %q\nurl = %q\nsha256 = \"%x\"\n",
			p.Target, "https://github.com/acme/agent/releases/download/v1.2.3/"+name, sha256.Sum256([]byte(dist["packages/"+name]))))
	}
	if listing := dist["manifest.toml"]; !strings.HasPrefix(listing, "resolver = 1\n") || strings.Contains(listing, "artifact") {
		t.Errorf("the listing is:\n%s", listing)
	}

	// The same commit, elsewhere, saved by Notepad, and built with other habits.
	other := newCheckout(t, triples()...)
	for _, name := range []string{"orax.toml", "README.md", "LICENSE", "assets/main.js", "assets/logo.svg", settingsName, configName, lockName} {
		other.write(name, "\ufeff"+strings.ReplaceAll(other.read(name), "\n", "\r\n"))
	}
	t.Setenv("GOAMD64", "v3")
	t.Setenv("GOFLAGS", "-tags=extra")
	_, err = other.build(BuildOptions{})
	must(t, err)
	if !maps.Equal(other.dist(), dist) {
		t.Error("a second build gave other bytes")
	}
}

func TestAUniversalReleaseReplacesABundledOneOfItsTag(t *testing.T) {
	c := newCheckout(t, linuxX64)
	bundled, err := c.build(BuildOptions{})
	must(t, err)
	if len(bundled.Packages) != 1 || len(bundled.Skipped) != 4 || !strings.Contains(bundled.Skipped[0].Reason, "go run ./cmd/orax sync") {
		t.Fatalf("with one triple locked: %+v", bundled)
	}

	c.write("dist/packages/acme.agent-v1.2.2.orax", "an older release")
	c.edit(configName, "bundled", "User-Installed")
	release, err := c.build(BuildOptions{Repo: "https://github.com/fork/agent.js.git"})
	must(t, err)
	dist := c.dist()
	maps.DeleteFunc(dist, func(name, _ string) bool { return strings.HasPrefix(name, "programs/") })
	if got, want := slices.Sorted(maps.Keys(dist)), []string{"manifest.toml", "packages/acme.agent-v1.2.2.orax", "packages/acme.agent-v1.2.3.orax"}; !slices.Equal(got, want) {
		t.Errorf("dist holds %q, want %q", got, want)
	}
	if !slices.Equal(release.Removed, []string{bundled.Packages[0].Path}) {
		t.Errorf("reported as removed: %q", release.Removed)
	}

	adapters := map[string]string{}
	for _, on := range targets {
		adapters[on.program("ora-opencode-"+on.triple)] = on.triple
	}
	files := wantContents(t, release.Packages[0].Path, adapters)
	if strings.Contains(files[noticesName], "OpenCode") || strings.Count(files[noticesName], "The library's licence.") != 1 {
		t.Errorf("the notices are:\n%s", files[noticesName])
	}
	if want := files["orax.toml"] + fmt.Sprintf("url = %q\nsha256 = \"%x\"\n",
		"https://github.com/fork/agent.js/releases/download/v1.2.3/acme.agent-v1.2.3.orax",
		sha256.Sum256([]byte(dist["packages/acme.agent-v1.2.3.orax"]))); dist["manifest.toml"] != want || strings.Contains(want, "[") {
		t.Errorf("the listing is:\n%s\nwant, with no table:\n%s", dist["manifest.toml"], want)
	}
}

func TestARefusedBuildLeavesTheEarlierOne(t *testing.T) {
	editing := func(name, old, replacement string) func(checkout) {
		return func(c checkout) { c.edit(name, old, replacement) }
	}
	const tarball = "opencode-linux-x64-baseline-1.5.0.tgz"
	for name, test := range map[string]struct {
		options   BuildOptions
		spoil     func(checkout)
		complaint string
		isOption  bool
	}{
		"wrong tag":         {options: BuildOptions{Tag: "v1.2.4"}, complaint: `the tag is "v1.2.4", but orax.toml has version 1.2.3`},
		"one version moved": {spoil: editing(manifestName, "1.2.3", "1.2.4"), complaint: `product.go does not have the version in orax.toml: give it the line const Version = "1.2.4"`},
		"unlocked triples":  {options: BuildOptions{RequireAll: true}, complaint: "no OpenCode for aarch64-apple-darwin, aarch64-unknown-linux-gnu,"},
		"nothing to build":  {options: BuildOptions{Targets: []string{macARM}}, complaint: "lock it with `go run ./cmd/orax sync --major 1`"},
		"unknown triple":    {options: BuildOptions{Targets: []string{"linux"}}, complaint: `the target cannot be "linux"`, isOption: true},
		"unknown shape":     {options: BuildOptions{CLI: "both"}, complaint: `use "bundled" or "user_installed"`, isOption: true},
		"universal, triple": {options: BuildOptions{CLI: UserInstalled, Targets: []string{macARM}}, complaint: "leave out --target", isOption: true},
		"bad repository":    {options: BuildOptions{Repo: "acme/.."}, complaint: "use owner/name", isOption: true},
		"other homepage":    {spoil: editing(manifestName, "github.com/acme", "acme.example"), complaint: "--repo owner/name"},
		"manifest key":      {spoil: editing(manifestName, "homepage", "home"), complaint: "orax.toml: home is not a known key"},
		"config key":        {spoil: editing(configName, "cli", "CLI"), complaint: "bundle.toml: CLI is not a known key: remove it, or rename it to one of cli, major"},
		"config value":      {spoil: editing(configName, "1", "3"), complaint: "bundle.toml: major cannot be 3: use 1 or 2"},
		"other major":       {spoil: editing(configName, "1", "2"), complaint: "lock it with `go run ./cmd/orax sync --major 2`"},
		"no digest":         {spoil: editing(lockName, "integrity", "#"), complaint: linuxX64 + ".integrity is missing"},
		"empty digest":      {spoil: editing(lockName, `"sha512`, `"" #`), complaint: linuxX64 + `.integrity cannot be ""`},
		"newer lock":        {spoil: editing(lockName, "format = 2", "format = 3"), complaint: "has format 3"},
		"bad logo":          {spoil: editing("assets/logo.svg", "svg", `svg onload=""`), complaint: "logo.svg: remove the onload"},
		"secret setting":    {spoil: editing(settingsName, `"order":1`, `"secret":true`), complaint: "older releases of Ora"},
		"compile error":     {spoil: editing("lib/license.go", "\n", "\nvar _ = missing\n"), complaint: "undefined: missing"},
		"missing licence":   {spoil: func(c checkout) { os.Remove(c.path("lib/LICENSE-2.0.md")) }, complaint: "example.com/lib v1.0.0 has no licence file"},
		"missing launcher":  {spoil: func(c checkout) { os.Remove(c.path("assets/main.js")) }, complaint: "main.js: file does not exist"},
		"missing tarball": {
			spoil:     func(c checkout) { os.Remove(filepath.Join(c.tarballs, tarball)) },
			complaint: "run `npm pack opencode-linux-x64-baseline@1.5.0`",
		},
		"changed tarball": {
			spoil:     func(c checkout) { writeFile(c.t, filepath.Join(c.tarballs, tarball), "changed") },
			complaint: tarball + ": the tarball does not match its digest",
		},
		"wrong CPU": {
			spoil:     func(c checkout) { c.lockProgram(macARM, tinyProgram(targetFor(macX64))) },
			complaint: "opencode-darwin-arm64@1.5.0 is built for the amd64 CPU, but aarch64-apple-darwin needs arm64",
		},
		"blocked output": {
			spoil:     func(c checkout) { c.write("dist/packages/acme.agent-v1.2.3.orax/notes", "mine") },
			complaint: "is in the way",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckout(t, linuxX64)
			c.write("dist/manifest.toml", "the earlier manifest")
			c.write("dist/packages/acme.agent-v1.2.3-"+linuxX64+".orax", "the earlier package")
			if test.spoil != nil {
				test.spoil(c)
			}
			before := c.dist()
			_, err := c.build(test.options)
			wantError(t, err, test.complaint)
			if errors.Is(err, ErrInvalidOption) != test.isOption {
				t.Errorf("%v: is an invalid option: want %v", err, test.isOption)
			}
			if after := c.dist(); !maps.Equal(after, before) {
				t.Errorf("dist now holds %q", slices.Sorted(maps.Keys(after)))
			}
		})
	}
}

func TestABuildClearsAwayKilledBuildsButNotRunningOnes(t *testing.T) {
	c := newCheckout(t, linuxX64)
	running := &release{options: BuildOptions{Out: c.path("dist")}}
	must(t, running.makeStage(t.Context()))
	defer removeStage(running.stageLock)
	c.write("dist/.building-1/lock", "")
	c.write("dist/.building-1/packages/half.orax", "PK")

	_, err := c.build(BuildOptions{})
	must(t, err)
	if left, _ := fs.Glob(os.DirFS(c.path("dist")), ".*"); !slices.Equal(left, []string{filepath.Base(running.stage)}) {
		t.Errorf("the stages left are %q, want only the running build's", left)
	}
}

func TestOpenCodeIsDownloadedOnce(t *testing.T) {
	// The registry's new home folder would also give Go an empty cache.
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	registry := npmtest.Start(t)

	c := newCheckout(t)
	c.tarballs = ""
	c.lock(macARM, registry.Publish("opencode-darwin-arm64", "1.5.0", map[string][]byte{"bin/opencode": tinyProgram(targetFor(macARM))}))
	for range 2 {
		_, err := c.build(BuildOptions{})
		must(t, err)
	}
	if got := registry.Downloads.Load(); got != 1 {
		t.Errorf("%d downloads, want 1", got)
	}
}

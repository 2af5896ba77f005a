package bundle

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const sampleManifest = `identifier = "acme.agent"
kind = "agent"
version = "1.2.3"
description = "An agent."
`

// A zipped is an entry of a test's archive.
type zipped struct {
	name, content string
	mode          fs.FileMode
	// forge changes the header after the content has been measured.
	forge func(*zip.FileHeader)
}

func plugin(manifest string, extra ...zipped) []zipped {
	return append([]zipped{{name: "orax.toml", content: manifest}, {name: "main.js", content: "Deno.exit()"}}, extra...)
}

func writeZip(t *testing.T, entries []zipped) string {
	t.Helper()
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	var forgeries []func()
	for _, entry := range entries {
		header := &zip.FileHeader{Name: entry.name}
		header.SetMode(entry.mode | 0o644)
		w, err := archive.CreateHeader(header)
		must(t, err)
		_, err = w.Write([]byte(entry.content))
		must(t, err)
		if entry.forge != nil {
			forgeries = append(forgeries, func() { entry.forge(header) })
		}
	}
	_, err := archive.Create("last/")
	must(t, err)
	for _, forge := range forgeries {
		forge()
	}
	must(t, archive.Close())
	return writeFile(t, filepath.Join(t.TempDir(), "plugin é.orax"), content.String())
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o755))
	must(t, os.WriteFile(name, []byte(content), 0o644))
	return name
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// filesIn returns the content of every file under dir, by slash-separated path.
func filesIn(t *testing.T, dir fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(dir, name)
		files[name] = string(content)
		return err
	}))
	return files
}

func manyFiles(n int, prefix string) []zipped {
	files := make([]zipped, n)
	for i := range files {
		files[i].name = fmt.Sprint(prefix, i)
	}
	return files
}

// wantRefusal checks that Verify and Install both refuse file, leaving nothing.
func wantRefusal(t *testing.T, file, complaint string) {
	t.Helper()
	_, err := Verify(t.Context(), file)
	wantError(t, err, file, complaint)
	around := t.TempDir()
	_, err = Install(t.Context(), file, filepath.Join(around, "a", "b", ".ora"))
	wantError(t, err, file, complaint)
	if left := filesIn(t, os.DirFS(around)); len(left) > 0 {
		t.Errorf("the refused install left %v", left)
	}
}

func TestArchivesThatOraRefuses(t *testing.T) {
	with := func(extra ...zipped) []zipped { return plugin(sampleManifest, extra...) }
	forged := func(forge func(*zip.FileHeader)) []zipped {
		return with(zipped{name: "data", content: "some content", forge: forge})
	}
	for name, test := range map[string]struct {
		entries   []zipped
		complaint string
	}{
		"parent":             {with(zipped{name: "../out"}), "leave the package's folder"},
		"inner parent":       {with(zipped{name: "a/../../out"}), "leave the package's folder"},
		"backslashes":        {with(zipped{name: `..\out`}), "leave the package's folder"},
		"absolute":           {with(zipped{name: "/out"}), "leave the package's folder"},
		"drive":              {with(zipped{name: "C:/out"}), "leave the package's folder"},
		"dot":                {with(zipped{name: "./a"}), "leave the package's folder"},
		"control character":  {with(zipped{name: "a\x1b[2J"}), `"a\x1b[2J" must be named in UTF-8`},
		"Latin-1":            {with(zipped{name: "caf\xe9"}), "must be named in UTF-8"},
		"device name":        {with(zipped{name: "a/Nul.txt"}), "Windows device"},
		"long part":          {with(zipped{name: strings.Repeat("a", 256)}), "255 bytes"},
		"long path":          {with(zipped{name: strings.Repeat(strings.Repeat("a", 204)+"/", 4) + strings.Repeat("a", 205)}), "1024 bytes"},
		"deep path":          {with(zipped{name: strings.Repeat("a/", 32) + "a"}), "32 levels"},
		"letter case":        {with(zipped{name: "MAIN.js"}), `collides with "main.js"`},
		"twice":              {with(zipped{name: "main.js"}), `collides with "main.js"`},
		"file and folder":    {with(zipped{name: "main.js/a"}), `collides with "main.js"`},
		"symbolic link":      {with(zipped{name: "link", content: "..", mode: fs.ModeSymlink}), "link or a device"},
		"device":             {with(zipped{name: "disk", mode: fs.ModeDevice}), "link or a device"},
		"encrypted":          {forged(func(h *zip.FileHeader) { h.Flags |= 1 }), "encrypted"},
		"other method":       {forged(func(h *zip.FileHeader) { h.Method = 12 }), "Store or Deflate"},
		"bomb":               {forged(func(h *zip.FileHeader) { h.UncompressedSize64 = 1<<64 - 1; h.CompressedSize64 = 1 << 32 }), "more than 10 MiB"},
		"understated size":   {forged(func(h *zip.FileHeader) { h.UncompressedSize = 1 }), `"data" is damaged`}, //nolint:staticcheck // The writer stores this field.
		"wrong checksum":     {forged(func(h *zip.FileHeader) { h.CRC32++ }), `"data" is damaged`},
		"one entry too many": {with(manyFiles(4998, "f")...), "5000 entries"},
		"enormous index":     {with(manyFiles(400, strings.Repeat("f", 60000))...), "5000 entries"},
		"wrapping folder":    {[]zipped{{name: "p/orax.toml", content: sampleManifest}, {name: "p/main.js"}}, "no orax.toml at its root"},
		"no launcher":        {with()[:1], "no main.js at its root"},
		"huge manifest":      {plugin(sampleManifest + strings.Repeat("\n", 1<<20)), "1024 KiB"},
		"bad manifest":       {plugin(sampleManifest + "title = 1"), "orax.toml: title has the wrong type"},
		"bad settings":       {with(zipped{name: "assets/config.json", content: "{}"}), "assets/config.json: it needs"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, writeZip(t, test.entries), test.complaint) })
	}
}

func TestFilesThatAreNoArchive(t *testing.T) {
	resized := func(size int64) string {
		file := writeZip(t, plugin(sampleManifest))
		must(t, os.Truncate(file, size))
		return file
	}
	wantRefusal(t, resized(0), "not a zip archive")
	wantRefusal(t, resized(100), "damaged or incomplete")
	wantRefusal(t, resized(512<<20+1), "limit of 512 MiB")
	wantRefusal(t, writeFile(t, filepath.Join(t.TempDir(), "page.orax"), "<html>"), "not a zip archive")
	wantRefusal(t, t.TempDir(), "it is a folder")
}

func TestAnArchiveAtTheLimitsPasses(t *testing.T) {
	entries := plugin(sampleManifest,
		zipped{name: strings.Repeat("a/", 31) + "a"},
		zipped{name: strings.Repeat(strings.Repeat("b", 255)+"/", 3) + strings.Repeat("b", 254) + "/b"},
		zipped{name: "a/"}, zipped{name: "console.js"})
	entries = append(entries, manyFiles(maxEntries-len(entries)-1, "é")...)
	_, err := Verify(t.Context(), writeZip(t, entries))
	must(t, err)

	for size, want := range map[int64]int64{1: 10 << 20, 1 << 20: 100 << 20, 500 << 20: 1 << 30} {
		if got := maxUnpackedSize(size); got != want {
			t.Errorf("an archive of %d bytes may unpack to %d, want %d", size, got, want)
		}
	}
}

func TestFaultsThatOraSurvivesAreWarnings(t *testing.T) {
	p, err := Verify(t.Context(), writeZip(t, plugin(sampleManifest+"[artifact]\ntarget = 'x86_64-unknown-linux-musl'",
		zipped{name: "logo.svg", content: "<svg><script/></svg>"},
		zipped{name: "assets/bin/agent"},
		zipped{name: "assets/bin/agent.exe"})))
	must(t, err)
	if want := []string{
		"no known build of Ora selects x86_64-unknown-linux-musl",
		"Ora will ignore logo.svg: remove its <script>",
		`"assets/bin/agent" has no execute bit, so it will not start`,
	}; !slices.Equal(p.Warnings, want) {
		t.Errorf("warnings = %q, want %q", p.Warnings, want)
	}
}

func TestInstall(t *testing.T) {
	oraDir := filepath.Join(t.TempDir(), "Zoë's Ora")
	file := writeZip(t, plugin(sampleManifest, zipped{name: "assets/bin/agent", content: "program", mode: 0o100 | fs.ModeSetuid}))

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Install(interrupted, file, oraDir); !errors.Is(err, context.Canceled) {
		t.Errorf("interrupted: got %v", err)
	}

	root, err := Install(t.Context(), file, oraDir)
	must(t, err)
	if want := filepath.Join(oraDir, "plugins", "installed", "local", "acme.agent", "1.2.3"); root != want {
		t.Errorf("root = %s, want %s", root, want)
	}
	if files := filesIn(t, os.DirFS(oraDir)); len(files) != 3 || files["plugins/installed/local/acme.agent/1.2.3/assets/bin/agent"] != "program" {
		t.Errorf("installed %q", files)
	}
	for name, want := range map[string]fs.FileMode{"assets/bin/agent": 0o100, "main.js": 0} {
		info, err := os.Stat(filepath.Join(root, name))
		must(t, err)
		if got := info.Mode() & (0o100 | fs.ModeSetuid); got != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}

	_, err = Install(t.Context(), file, oraDir)
	wantError(t, err, "already installed", root)
	_, err = Install(t.Context(), writeZip(t, plugin(sampleManifest+"[artifact]\ntarget = 'i686-pc-windows-msvc'")), t.TempDir())
	wantError(t, err, "built for i686-pc-windows-msvc", hostTriple())
}

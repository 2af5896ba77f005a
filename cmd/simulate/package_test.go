package main

import (
	"archive/zip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// pack zips files, given by their names in the package.
func pack(t *testing.T, files map[string]string) string {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "plugin.orax"))
	testenv.Check(t, err)
	archive := zip.NewWriter(out)
	for name, path := range files {
		header := &zip.FileHeader{Name: name}
		header.SetMode(0o755)
		entry, err := archive.CreateHeader(header)
		testenv.Check(t, err)
		file, err := os.Open(path)
		testenv.Check(t, err)
		_, err = io.Copy(entry, file)
		testenv.Check(t, errors.Join(err, file.Close()))
	}
	testenv.Check(t, errors.Join(archive.Close(), out.Close()))
	return out.Name()
}

func TestAPackageFindsItsOwnCLI(t *testing.T) {
	t.Parallel()
	u := newUser(t, "")
	u.putOnPath(testenv.Deno(t))
	fake := testenv.Double(t, testenv.FakeCLI)
	u.putOnPath(fake)
	files := map[string]string{
		"orax.toml": filepath.Join(u.dir, "orax.toml"),
		"main.js":   filepath.Join(u.dir, "assets", "main.js"),
		"assets/bin/" + sandbox.Executable(testenv.Adapter): u.adapter,
	}
	u.simulate([]string{"--package", pack(t, files), "--prompt", "hello"}, 0, "✓ Install the package", "    hello", "Passed")

	files["assets/bin/"+sandbox.Executable(testenv.FakeCLI)] = files["orax.toml"] // A damaged CLI.
	u.simulate([]string{"--package", pack(t, files)}, 1, "✗ Start the agent", "-32002")

	// The plugin runs in another folder, which must not change what a path means.
	testenv.DoubleIn(t, filepath.Join(u.dir, "mine"), testenv.FakeCLI)
	u.Setenv(overrideVariable, filepath.Join("mine", sandbox.Executable(testenv.FakeCLI)))
	u.simulate([]string{"--package", pack(t, files), "--prompt", "hello"}, 0, "Passed")
}

package bundle

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// withClaudeCode gives a checkout the real plugin's files.
func (c checkout) withClaudeCode() checkout {
	must(c.t, os.CopyFS(c.path(claudeCodeSource), os.DirFS(filepath.Join("..", claudeCodeSource))))
	return c
}

func TestThePluginForClaudeCode(t *testing.T) {
	const windows = "x86_64-pc-windows-msvc"
	c := newCheckout(t, linuxX64, windows).withClaudeCode()
	release, err := c.build(BuildOptions{})
	must(t, err)
	if got := release.ClaudeCode.Targets; !slices.Equal(got, []string{windows, linuxX64}) {
		t.Errorf("it is said to run on %q", got)
	}
	archive, err := zip.OpenReader(release.ClaudeCode.Path)
	must(t, err)
	defer archive.Close()
	files := filesIn(t, archive)
	var programs []string
	for _, entry := range archive.File {
		if entry.Mode() == 0o755 {
			programs = append(programs, entry.Name)
		}
	}
	if want := []string{"bin/ora-opencode", "bin/ora-opencode.exe", "libexec/ora-opencode-" + linuxX64}; !slices.Equal(programs, want) {
		t.Fatalf("the programs are %q, want %q", programs, want)
	}
	must(t, checkContent(t, windows, []byte(files[programs[1]])))
	must(t, checkContent(t, linuxX64, []byte(files[programs[2]])))
	wantText(t, files[claudeCodeManifest], `"name": "opencode"`, `"version": "1.2.3"`)
	wantText(t, files["hooks/hooks.json"]+files["commands/review.md"], "UserPromptExpansion", "claude-code run review")
	wantText(t, files["LICENSE"]+files[noticesName], "Our licence.", "The library's licence.")

	dist := c.dist()
	const name = "ora-opencode-claude-code-v1.2.3.zip"
	wantText(t, dist["claude-code/marketplace.json"], `"version": "1.2.3"`,
		fmt.Sprintf(`"sha256": "%x"`, sha256.Sum256([]byte(dist["claude-code/"+name]))),
		`"url": "https://github.com/acme/agent/releases/download/v1.2.3/`+name)
	for file := range dist {
		if strings.HasPrefix(file, "packages/") != strings.HasSuffix(file, ".orax") {
			t.Errorf("%s is out of place", file)
		}
	}

	// The same commit, checked out on Windows and browsed on macOS.
	other := newCheckout(t, linuxX64, windows).withClaudeCode()
	for name, content := range filesIn(t, os.DirFS(other.path(claudeCodeSource))) {
		other.write(claudeCodeSource+"/"+name, "\ufeff"+strings.ReplaceAll(content, "\n", "\r\n"))
	}
	other.write(claudeCodeSource+"/commands/.DS_Store", "litter")
	_, err = other.build(BuildOptions{})
	must(t, err)
	if !maps.Equal(other.dist(), dist) {
		t.Error("a second build gave other bytes")
	}

	c.edit(claudeCodeSource+"/hooks/hooks.json", "{", "")
	if _, err := c.build(BuildOptions{}); err == nil || !strings.Contains(err.Error(), "hooks.json is not valid JSON") || !maps.Equal(c.dist(), dist) {
		t.Errorf("with broken hooks: %v", err)
	}
}

func TestThePluginsScriptRunsEachPlatformsProgram(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("there may be no sh")
	}
	root := newCheckout(t).withClaudeCode().path(claudeCodeSource)
	script := func(name, body string) {
		writeFile(t, filepath.Join(root, name), "#!/bin/sh\n"+body+"\n")
		must(t, os.Chmod(filepath.Join(root, name), 0o755))
	}
	script("fake/uname", `echo "$MACHINE"`)
	script("bin/ora-opencode.exe", `echo "x86_64-pc-windows-msvc $1"`)
	for _, triple := range triples() {
		script("libexec/ora-opencode-"+triple, `echo "`+triple+` $1"`)
	}
	for machine, want := range map[string]string{
		"Linux x86_64": linuxX64, "Linux aarch64": "aarch64-unknown-linux-gnu", "MINGW64_NT-10.0 x86_64": "x86_64-pc-windows-msvc",
		"Darwin x86_64": "x86_64-apple-darwin", "Darwin arm64": "aarch64-apple-darwin", "FreeBSD amd64": "",
	} {
		cmd := exec.Command("sh", filepath.Join(root, "bin", "ora-opencode"), "a  $b")
		cmd.Env = append(os.Environ(), "MACHINE="+machine, "PATH="+filepath.Join(root, "fake")+":"+os.Getenv("PATH"))
		said, _ := cmd.CombinedOutput()
		switch status := cmd.ProcessState.ExitCode(); {
		case want != "" && string(said) != want+" a  $b\n",
			want == "" && (status != 1 || !strings.Contains(string(said), "no program for FreeBSD amd64")): // 2 would block Claude.
			t.Errorf("on %s: status %d, %s", machine, status, said)
		}
	}
}

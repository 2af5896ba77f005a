// Package pinned names the exact outside programs that the simulator and the
// tests run, and fetches their builds for this platform.
package pinned

import (
	"context"
	"fmt"
	"io"
	"runtime"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/dev/sandbox"
)

// Tool is one version of a program that its makers publish on npm.
type Tool struct {
	Name    string
	Version string

	prefix  string            // of every platform's package name
	builds  map[string]string // GOOS/GOARCH to the rest of that name
	program string            // its path in the package, without .exe
}

// The pinned tools.
var (
	V1   = Tool{"OpenCode", "1.19.5", "opencode-", openCodeBuilds, "bin/opencode"}
	V2   = Tool{"OpenCode", "2.2.5", "@opencode/cli-", openCodeBuilds, "bin/opencode"}
	Deno = Tool{"Deno", "2.9.6", "@deno/", denoBuilds, "deno"}
)

var openCodeBuilds = map[string]string{
	"linux/amd64": "linux-x64", "linux/arm64": "linux-arm64",
	"darwin/amd64": "darwin-x64", "darwin/arm64": "darwin-arm64",
	"windows/amd64": "windows-x64", "windows/arm64": "windows-arm64",
}

var denoBuilds = map[string]string{
	"linux/amd64": "linux-x64-glibc", "linux/arm64": "linux-arm64-glibc",
	"darwin/amd64": "darwin-x64", "darwin/arm64": "darwin-arm64",
	"windows/amd64": "win32-x64", "windows/arm64": "win32-arm64",
}

func (t Tool) String() string { return t.Name + " " + t.Version }

// Fetch returns the path of the tool's executable in the user's cache. Only the
// first call needs npm and the network; it tells progress, which may be nil,
// about the download. Concurrent calls, from any process, share that download.
func (t Tool) Fetch(ctx context.Context, progress io.Writer) (executablePath string, err error) {
	platform := runtime.GOOS + "/" + runtime.GOARCH
	build, ok := t.builds[platform]
	if !ok {
		return "", fmt.Errorf("%s has no build for %s", t, platform)
	}
	return npm.FetchProgram(ctx, npm.Package{Name: t.prefix + build, Version: t.Version},
		sandbox.Executable(t.program), progress)
}

package bundle

import (
	"runtime"
	"slices"
)

// A target is a platform that Ora runs on.
type target struct {
	triple       string
	goos, goarch string
	// builds are the endings of OpenCode's package names, best first. The
	// baseline builds also run on CPUs without AVX2.
	builds []string
	// loader is glibc's dynamic loader, on Linux.
	loader string
}

var targets = []target{
	{"aarch64-apple-darwin", "darwin", "arm64", []string{"darwin-arm64"}, ""},
	{"aarch64-unknown-linux-gnu", "linux", "arm64", []string{"linux-arm64"}, "/lib/ld-linux-aarch64.so.1"},
	{"x86_64-apple-darwin", "darwin", "amd64", []string{"darwin-x64-baseline", "darwin-x64"}, ""},
	{"x86_64-pc-windows-msvc", "windows", "amd64", []string{"windows-x64-baseline", "windows-x64"}, ""},
	{"x86_64-unknown-linux-gnu", "linux", "amd64", []string{"linux-x64-baseline", "linux-x64"}, "/lib64/ld-linux-x86-64.so.2"},
}

// unselectedTriples are valid in a manifest, but no known build of Ora picks them.
var unselectedTriples = []string{
	"i686-pc-windows-msvc", "aarch64-pc-windows-msvc",
	"x86_64-pc-windows-gnu", "aarch64-pc-windows-gnu",
	"x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl",
}

func triples() []string {
	var all []string
	for _, t := range targets {
		all = append(all, t.triple)
	}
	return all
}

// hostTriple names this machine as Ora would, or as Go does if Ora does not run here.
func hostTriple() string {
	i := slices.IndexFunc(targets, func(t target) bool { return t.goos == runtime.GOOS && t.goarch == runtime.GOARCH })
	if i < 0 {
		return runtime.GOOS + "/" + runtime.GOARCH
	}
	return targets[i].triple
}

// program returns the file name of a program on this target.
func (t target) program(name string) string {
	if t.goos == "windows" {
		return name + ".exe"
	}
	return name
}

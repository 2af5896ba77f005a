package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"golang.org/x/mod/semver"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

const (
	lockFormat  = 1
	syncCommand = "go run ./cmd/orax sync"
)

// An upstream is where one major version of OpenCode is published on npm.
type upstream struct {
	major    string // as [semver.Major] writes it
	umbrella string // the package that users install
	prefix   string // of every platform's package
}

var upstreams = map[int64]upstream{
	1: {"v1", "opencode-ai", "opencode-"},
	2: {"v2", "@opencode/cli", "@opencode/cli-"},
}

// has reports whether version is a stable release of this major version.
func (u upstream) has(version string) bool {
	return semver.Major("v"+version) == u.major && semver.Prerelease("v"+version) == ""
}

// A lock gives the build of OpenCode for each triple that has one.
type lock map[string]npm.Package

var packageRule = rule{"the name of an npm package", func(name string) bool {
	return npm.Package{Name: name, Version: "0.0.0"}.Validate() == nil
}}

var integrityRule = rule{"the sha512 digest that `" + syncCommand + "` writes",
	regexp.MustCompile(`^sha512-[A-Za-z0-9+/]{86}==$`).MatchString}

// readLock reads the project's lock. Before the first sync it is empty.
func (p project) readLock() (lock, error) {
	root := p.readTOML(lockName)
	if errors.Is(root.unreadable, fs.ErrNotExist) {
		return lock{}, nil
	}
	root.require("format", fmt.Sprint(lockFormat))
	if format, _ := lookUp[int64](root, "format", "write a whole number, without quotes"); format > lockFormat {
		return nil, fmt.Errorf("%s has format %d, and this orax reads up to %d: use the orax of that checkout", p.path(lockName), format, lockFormat)
	}
	locked := lock{}
	for _, t := range targets {
		if entry := root.child(t.triple); entry != nil {
			locked[t.triple] = npm.Package{
				Name:      entry.requiredText("package", upstreams[1].prefix+t.builds[0], packageRule),
				Version:   entry.requiredText("version", "1.2.3", versionRule),
				Integrity: entry.requiredText("integrity", "sha512-...", integrityRule),
			}
		}
	}
	root.refuseUnknown()
	return locked, root.err()
}

func (p project) writeLock(locked lock) error {
	content := fmt.Appendf(nil, "# Written by `%s`.\nformat = %d\n", syncCommand, lockFormat)
	for _, t := range targets {
		if build, ok := locked[t.triple]; ok {
			content = fmt.Appendf(content, "\n[%s]\npackage = %q\nversion = %q\nintegrity = %q\n", t.triple, build.Name, build.Version, build.Integrity)
		}
	}
	return os.WriteFile(p.path(lockName), content, 0o644)
}

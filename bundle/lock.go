package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"

	"golang.org/x/mod/semver"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

const (
	lockFormat  = 2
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

// A lock gives the build of one major version for each triple that has one.
type lock map[string]npm.Package

var packageRule = rule{"the name of an npm package", func(name string) bool {
	return npm.Package{Name: name, Version: "0.0.0"}.Validate() == nil
}}

var integrityRule = rule{"the sha512 digest that `" + syncCommand + "` writes",
	regexp.MustCompile(`^sha512-[A-Za-z0-9+/]{86}==$`).MatchString}

// readLock returns the lock of the project's major version. Before its first sync it is empty.
func (p project) readLock() (lock, error) {
	locks, err := p.readLocks()
	return locks[p.upstream.major], err
}

// readLocks returns the lock of each major version. Format 2 has a table for each, and
// format 1 only the triples of one.
func (p project) readLocks() (map[string]lock, error) {
	locks := map[string]lock{}
	for _, u := range upstreams {
		locks[u.major] = lock{}
	}
	root := p.readTOML(lockName)
	if errors.Is(root.unreadable, fs.ErrNotExist) {
		return locks, nil
	}
	root.require("format", fmt.Sprint(lockFormat))
	format, _ := lookUp[int64](root, "format", "write a whole number, without quotes")
	if format > lockFormat {
		return nil, fmt.Errorf("%s has format %d, and this orax reads up to %d: use the orax of that checkout",
			p.path(lockName), format, lockFormat)
	}
	tables := []*table{root}
	if format == lockFormat {
		tables = nil
		for _, major := range slices.Sorted(maps.Keys(locks)) {
			if child := root.child(major); child != nil {
				tables = append(tables, child)
			}
		}
	}
	for _, table := range tables {
		for _, t := range targets {
			entry := table.child(t.triple)
			if entry == nil {
				continue
			}
			build := npm.Package{
				Name:      entry.requiredText("package", upstreams[1].prefix+t.builds[0], packageRule),
				Version:   entry.requiredText("version", "1.2.3", versionRule),
				Integrity: entry.requiredText("integrity", "sha512-...", integrityRule),
			}
			if locked := locks[semver.Major("v"+build.Version)]; locked != nil {
				locked[t.triple] = build
			}
		}
	}
	root.refuseUnknown()
	return locks, root.err()
}

// writeLock replaces the lock of the project's major version.
func (p project) writeLock(locked lock) error {
	locks, err := p.readLocks()
	if err != nil {
		return err
	}
	locks[p.upstream.major] = locked
	content := fmt.Appendf(nil, "# Written by `%s`.\nformat = %d\n", syncCommand, lockFormat)
	for _, major := range slices.Sorted(maps.Keys(locks)) {
		for _, t := range targets {
			if build, ok := locks[major][t.triple]; ok {
				content = fmt.Appendf(content, "\n[%s.%s]\npackage = %q\nversion = %q\nintegrity = %q\n", major,
					t.triple, build.Name, build.Version, build.Integrity)
			}
		}
	}
	return os.WriteFile(p.path(lockName), content, 0o644)
}

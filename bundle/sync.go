package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

// SyncOptions steer [Sync].
type SyncOptions struct {
	// Root is the checkout. The default is the current folder.
	Root string
	// Check only reports; nothing is written.
	Check bool
	// Bump raises the plugin's patch version if the lock changes.
	Bump bool
}

// SyncReport is what [Sync] found.
type SyncReport struct {
	// Upstream is OpenCode's newest release within the configured major version.
	Upstream string `json:"upstream"`
	// Version is the plugin's version, after any bump.
	Version string `json:"version"`
	// Behind reports whether the lock needed a change.
	Behind bool  `json:"behind"`
	Pins   []Pin `json:"pins"`
}

// A Pin is one triple's build of OpenCode, as name@version, or "" for none.
type Pin struct {
	Target string `json:"target"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Sync moves the lock to the newest OpenCode that the user's npm registry serves
// within the configured major version. Within it, no triple ever moves back.
func Sync(ctx context.Context, options SyncOptions) (SyncReport, error) {
	p, err := loadProject(options.Root)
	if err != nil {
		return SyncReport{}, err
	}
	before, err := p.readLock()
	if err != nil {
		return SyncReport{}, err
	}
	newest, err := p.upstream.newestRelease(ctx)
	if err != nil {
		return SyncReport{}, err
	}

	builds := make([]npm.Package, len(targets))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range targets {
		group.Go(func() (err error) {
			builds[i], err = p.upstream.bestBuild(ctx, t, before[t.triple], newest)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return SyncReport{}, err
	}

	report := SyncReport{Upstream: newest, Version: p.manifest.Version}
	after := lock{}
	for i, t := range targets {
		pin := Pin{Target: t.triple}
		if build, ok := before[t.triple]; ok {
			pin.Before = build.String()
		}
		if builds[i].Name != "" {
			after[t.triple], pin.After = builds[i], builds[i].String()
		}
		report.Pins = append(report.Pins, pin)
		report.Behind = report.Behind || pin.Before != pin.After
	}
	if options.Check || !report.Behind {
		return report, nil
	}
	if options.Bump {
		if report.Version, err = p.bumpVersion(); err != nil {
			return SyncReport{}, err
		}
	}
	return report, p.writeLock(after)
}

// newestRelease asks the package that users install, since a platform's own
// package can be published ahead of the release that it belongs to.
func (u upstream) newestRelease(ctx context.Context) (string, error) {
	listing, err := npm.List(ctx, u.umbrella)
	if err != nil {
		return "", err
	}
	if u.has(listing.Latest) {
		return listing.Latest, nil
	}
	if newest := u.newest(listing.Versions); newest != "" {
		return newest, nil
	}
	return "", fmt.Errorf("the npm registry serves no %s of %s: check major in %s", u.major, u.umbrella, configName)
}

// bestBuild returns what to lock for t: the newest version up to ceiling of its
// most suitable package. That is the zero value if there is nothing to lock.
func (u upstream) bestBuild(ctx context.Context, t target, locked npm.Package, ceiling string) (npm.Package, error) {
	if !u.has(locked.Version) {
		locked = npm.Package{}
	}
	for _, build := range t.builds {
		name := u.prefix + build
		listing, err := npm.List(ctx, name)
		if err != nil && !errors.Is(err, npm.ErrNotFound) {
			return locked, err
		}
		version := u.newest(slices.DeleteFunc(listing.Versions, func(version string) bool {
			return compareVersions(version, ceiling) > 0 || compareVersions(version, locked.Version) < 0
		}))
		if version != "" {
			return resolve(ctx, name, version, locked)
		}
		if name == locked.Name {
			break // A mirror that lags is no reason to settle for a lesser build.
		}
	}
	return locked, nil
}

func resolve(ctx context.Context, name, version string, locked npm.Package) (npm.Package, error) {
	build, err := npm.Resolve(ctx, name, version)
	switch {
	case err != nil:
	case !integrityRule.holds(build.Integrity):
		err = fmt.Errorf("the npm registry gives %s no sha512 digest: use one that does", build)
	case build.String() == locked.String() && build != locked:
		err = fmt.Errorf("the npm registry's digest of %s differs from the locked one, and a published version never changes: find out why, then remove its table from %s", build, lockName)
	}
	return build, err
}

// newest returns the highest of versions that u has, or "".
func (u upstream) newest(versions []string) (newest string) {
	for _, version := range versions {
		if u.has(version) && compareVersions(version, newest) > 0 {
			newest = version
		}
	}
	return newest
}

// compareVersions orders versions, with "" before any other.
func compareVersions(a, b string) int { return semver.Compare("v"+a, "v"+b) }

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

package bundle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/mod/semver"
	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

// SyncOptions steer [Sync].
type SyncOptions struct {
	// Root is the checkout. The default is the current folder.
	Root string
	// Major overrides the major version of OpenCode in bundle/bundle.toml.
	Major int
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
	if err == nil {
		err = p.chooseMajor(options.Major)
	}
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
			after[t.triple] = builds[i]
			pin.After = builds[i].String()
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
		err = fmt.Errorf("the npm registry's digest of %s differs from the locked one, "+
			"and a published version never changes: find out why, then remove its table from %s", build, lockName)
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

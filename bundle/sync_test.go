package bundle

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/dev/npmtest"
	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

func TestSync(t *testing.T) {
	testenv.Full(t)
	registry := npmtest.Start(t)
	published := map[string]npm.Package{}
	for _, spec := range []string{
		"opencode-ai@1.9.0", "opencode-ai@1.10.0", "opencode-ai@1.11.0-beta.1", "opencode-ai@2.0.0",
		"opencode-linux-x64@1.10.0", "opencode-linux-x64-baseline@1.10.0", "opencode-linux-x64-baseline@1.9.0",
		"opencode-linux-arm64@1.10.0", "opencode-linux-arm64@1.10.1", // ahead of the release
		"opencode-windows-x64@1.9.0", // with no baseline build
		"opencode-darwin-x64@1.10.0", // while the locked baseline build is not served
	} {
		name, version, _ := strings.Cut(spec, "@")
		published[spec] = registry.Publish(name, version, nil)
	}
	c := newCheckout(t, linuxX64, macX64)
	c.edit(manifestName, `version = "1.2.3"`, `version = '1.2.3' # not "1.2.3"`)
	locked, err := c.readLock()
	must(t, err)
	before := filesIn(t, os.DirFS(c.root))

	report, err := Sync(t.Context(), SyncOptions{Root: c.root, Check: true})
	must(t, err)
	if want := []Pin{
		{macARM, "", ""},
		{linuxARM, "", "opencode-linux-arm64@1.10.0"},
		{macX64, "opencode-darwin-x64-baseline@1.5.0", "opencode-darwin-x64-baseline@1.5.0"},
		{windowsX64, "", "opencode-windows-x64@1.9.0"},
		{linuxX64, "opencode-linux-x64-baseline@1.5.0", "opencode-linux-x64-baseline@1.10.0"},
	}; !report.Behind || report.Upstream != "1.10.0" || !slices.Equal(report.Pins, want) {
		t.Errorf("got %+v, want behind 1.10.0 with %v", report, want)
	}
	if !maps.Equal(filesIn(t, os.DirFS(c.root)), before) {
		t.Error("a check changed the checkout")
	}

	for _, wantBehind := range []bool{true, false} {
		report, err := Sync(t.Context(), SyncOptions{Root: c.root, Bump: true})
		if err != nil || report.Behind != wantBehind || report.Version != "1.2.4" {
			t.Fatalf("got %+v, %v, want version 1.2.4 and Behind %v", report, err, wantBehind)
		}
	}
	wantText(t, c.read(manifestName), `version = '1.2.4' # not "1.2.3"`)
	wantText(t, c.read(versionName), `const Version = "1.2.4"`)
	want := lock{
		macX64:     locked[macX64],
		linuxARM:   published["opencode-linux-arm64@1.10.0"],
		windowsX64: published["opencode-windows-x64@1.9.0"],
		linuxX64:   published["opencode-linux-x64-baseline@1.10.0"],
	}
	if got, err := c.readLock(); err != nil || !maps.Equal(got, want) {
		t.Errorf("the lock is %#v, %v, want %#v", got, err, want)
	}
}

func TestALockedBuildIsNeitherLoweredNorSwapped(t *testing.T) {
	registry := npmtest.Start(t)
	served := registry.Publish("opencode-linux-arm64", "1.5.0", nil)
	best := func(u upstream, locked npm.Package) (npm.Package, error) {
		return u.bestBuild(t.Context(), targetFor(linuxARM), locked, "9.0.0")
	}

	newer, _ := npmtest.Pack(served.Name, "1.6.0", nil)
	if got, err := best(upstreams[1], newer); got != newer || err != nil {
		t.Errorf("on a mirror that lags: got %v, %v, want %v", got, err, newer)
	}
	original, _ := npmtest.Pack(served.Name, served.Version, map[string][]byte{"other": nil})
	_, err := best(upstreams[1], original)
	wantError(t, err, "digest of opencode-linux-arm64@1.5.0 differs from the locked one")
}

func TestABumpChangesBothVersionsOrNeither(t *testing.T) {
	c := newCheckout(t)
	c.edit(versionName, "1.2.3", "1.2.2")
	p, err := loadProject(c.root)
	must(t, err)
	_, err = p.bumpVersion()
	wantError(t, err, `product.go does not have the version in orax.toml: give it the line const Version = "1.2.3"`)
	wantText(t, c.read(manifestName), `version = "1.2.3"`)

	for version, want := range map[string]string{"1.2.9": "1.2.10", "2.0.0-rc.1": "2.0.0", "1.0.0+7": "1.0.1"} {
		if got := nextPatch(version); got != want {
			t.Errorf("after %s comes %s, want %s", version, got, want)
		}
	}
}

func TestALockOfFormat1Opens(t *testing.T) {
	sample, err := os.ReadFile("testdata/format1.lock")
	must(t, err)
	c := newCheckout(t)
	c.write(lockName, string(sample))
	locked, err := c.readLock()
	if got := locked[windowsX64]; err != nil || len(locked) != 3 || got.String() != "opencode-windows-x64@1.18.32" || !strings.HasPrefix(got.Integrity, "sha512-9uy0") {
		t.Errorf("got %#v, %v", locked, err)
	}
}

func TestALockOfFormat2Opens(t *testing.T) {
	sample, err := os.ReadFile("testdata/format2.lock")
	must(t, err)
	c := newCheckout(t)
	c.write(lockName, string(sample))
	if locks, err := c.readLocks(); err != nil || len(locks["v1"]) != 3 || locks["v2"][macARM].String() != "@opencode/cli-darwin-arm64@2.2.5" {
		t.Errorf("got %v, %v", locks, err)
	}
}

func TestTheLockKeepsEachMajorVersionApart(t *testing.T) {
	c := newCheckout(t, linuxX64)
	second := c
	must(t, second.chooseMajor(2))
	build, _ := npmtest.Pack("@opencode/cli-linux-arm64", "2.0.0", nil)
	second.lock(linuxARM, build)
	locks, err := c.readLocks()
	if err != nil || len(locks["v1"]) != 1 || locks["v1"][linuxX64].Version != "1.5.0" || !maps.Equal(locks["v2"], lock{linuxARM: build}) {
		t.Errorf("got %v, %v", locks, err)
	}
	_, err = c.build(BuildOptions{Major: 2, RequireAll: true})
	wantError(t, err, "sync --major 2")
}

func TestThisCheckoutCanBeSyncedAndBumped(t *testing.T) {
	p, err := loadProject("..")
	must(t, err)
	locked, err := p.readLock()
	if err != nil || len(locked) != len(targets) { // A release needs them all.
		t.Errorf("the lock is %v, %v", locked, err)
	}
	must(t, p.checkAdapterVersion())
}

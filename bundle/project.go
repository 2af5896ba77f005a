package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"
)

// CLI says where the plugin's OpenCode comes from, and so the shape of a release.
type CLI string

// The two shapes of a release.
const (
	// Bundled is a package per platform, each with its own OpenCode.
	Bundled CLI = "bundled"
	// UserInstalled is one universal package, which runs the user's OpenCode.
	UserInstalled CLI = "user_installed"
)

// normal returns c as it is spelt in the constants.
func (c CLI) normal() CLI {
	return CLI(strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(string(c)))))
}

var cliRule = rule{`"bundled" or "user_installed"`, func(s string) bool {
	return CLI(s).normal() == Bundled || CLI(s).normal() == UserInstalled
}}

// The files of a checkout that steer a release.
const (
	configName  = "bundle/bundle.toml"
	lockName    = "bundle/upstream.lock"
	versionName = "internal/product/product.go"
)

// A project is a checkout of the plugin.
type project struct {
	root     string
	manifest manifest
	cli      CLI
	upstream upstream
}

func loadProject(root string) (project, error) {
	p := project{root: cmp.Or(root, ".")}
	content, err := p.readText(manifestName)
	if err != nil {
		return p, err
	}
	if p.manifest, err = parseSourceManifest(p.path(manifestName), content); err != nil {
		return p, err
	}

	config := p.readTOML(configName)
	p.cli = cmp.Or(CLI(config.text("cli", cliRule)).normal(), Bundled)
	p.upstream = upstreams[cmp.Or(config.number("major", 1, 2), 1)]
	config.refuseUnknown()
	return p, config.err()
}

// chooseMajor overrides the configured major version, unless major is 0.
func (p *project) chooseMajor(major int) error {
	chosen, known := upstreams[int64(major)]
	if known {
		p.upstream = chosen
	} else if major != 0 {
		return fmt.Errorf("%w: the major version cannot be %d: use 1 or 2", ErrInvalidOption, major)
	}
	return nil
}

func (p project) path(name string) string { return filepath.Join(p.root, filepath.FromSlash(name)) }

// readText reads a file of the checkout without the BOM and the CRLFs that an
// editor or Git may have added, which must not change a package's digest.
func (p project) readText(name string) ([]byte, error) {
	content, err := os.ReadFile(p.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w: work in a complete checkout of the plugin", p.path(name), fs.ErrNotExist)
	}
	return bytes.ReplaceAll(bytes.TrimPrefix(content, []byte("\ufeff")), []byte("\r\n"), []byte("\n")), err
}

const versionConstant = "const Version"

// bumpVersion raises the patch version in the manifest and in the adapter's
// source, and returns it. Unless it can change both, it changes neither.
func (p project) bumpVersion() (string, error) {
	next := nextPatch(p.manifest.Version)
	inManifest, manifestErr := p.withVersion(manifestName, "version", next)
	inSource, sourceErr := p.withVersion(versionName, versionConstant, next)
	if err := errors.Join(manifestErr, sourceErr); err != nil {
		return "", err
	}
	return next, errors.Join(
		os.WriteFile(p.path(manifestName), inManifest, 0o644),
		os.WriteFile(p.path(versionName), inSource, 0o644))
}

// checkAdapterVersion keeps a package's adapter from reporting another version
// than its manifest.
func (p project) checkAdapterVersion() error {
	_, err := p.withVersion(versionName, versionConstant, p.manifest.Version)
	return err
}

// withVersion returns a file's content with next assigned to variable, which
// must hold the manifest's version.
func (p project) withVersion(name, variable, next string) ([]byte, error) {
	content, err := p.readText(name)
	if err != nil {
		return nil, err
	}
	assignment := regexp.MustCompile(`(?m)^(\s*` + variable + `\s*=\s*["'])` +
		regexp.QuoteMeta(p.manifest.Version) + `(["'])`)
	if !assignment.Match(content) {
		return nil, fmt.Errorf("%s does not have the version in %s: give it the line %s = %q",
			p.path(name), manifestName, variable, p.manifest.Version)
	}
	return assignment.ReplaceAll(content, []byte("${1}"+next+"${2}")), nil
}

// nextPatch returns the first release after version.
func nextPatch(version string) string {
	var major, minor, patch int
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch) // The manifest's rules hold.
	if semver.Prerelease("v"+version) == "" {
		patch++
	}
	return fmt.Sprintf("%d.%d.%d", major, minor, patch)
}

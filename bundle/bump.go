package bundle

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"golang.org/x/mod/semver"
)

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
	assignment := regexp.MustCompile(`(?m)^(\s*` + variable + `\s*=\s*["'])` + regexp.QuoteMeta(p.manifest.Version) + `(["'])`)
	if !assignment.Match(content) {
		return nil, fmt.Errorf("%s does not have the version in %s: give it the line %s = %q", p.path(name), manifestName, variable, p.manifest.Version)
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

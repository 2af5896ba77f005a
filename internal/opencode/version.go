package opencode

import (
	"strings"

	"golang.org/x/mod/semver"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/opencode/locate"
)

// checkVersion refuses a CLI that is too old. Previews and local builds have no version to go by.
func (g Generation) checkVersion(cli locate.CLI) error {
	version := "v" + cli.Version
	isPreview := !semver.IsValid(version) || strings.HasPrefix(version, "v0.0.0")
	if isPreview || semver.Compare(semver.MajorMinor(version), "v"+g.Oldest) >= 0 {
		return nil
	}
	return &locate.UnusableError{
		CLI:    cli,
		Reason: lang.Errorf("version %s is too old: the oldest that works is %s", cli.Version, g.Oldest),
		Advice: lang.Errorf("Update it with `%s upgrade`, or use the plugin's package that brings its own",
			cli.Typed()),
		Hopeless: true,
	}
}

// Untested returns a warning if cli is newer than any that this release was tested with, or "".
func (g Generation) Untested(cli locate.CLI) string {
	if semver.Compare(semver.MajorMinor("v"+cli.Version), "v"+g.Tested) <= 0 {
		return ""
	}
	return lang.Sprintf("OpenCode %s is untested: this plugin was tested with versions up to %s.x",
		cli.Version, g.Tested)
}

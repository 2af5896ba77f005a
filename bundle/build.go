package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/gofrs/flock"

	"github.com/ora-space/opencode-agent/internal/base/npm"
)

// ErrInvalidOption marks an option that would be wrong in any checkout.
var ErrInvalidOption = errors.New("invalid option")

// BuildOptions steer [Build]. Every one is optional.
type BuildOptions struct {
	// Root is the checkout. The default is the current folder.
	Root string
	// Out receives packages/*.orax, manifest.toml, programs/ and claude-code/. The default is
	// dist in Root.
	Out string
	// Tag must be "v" and the manifest's version, which is the default.
	Tag string
	// Repo is the GitHub repository, as owner/name, whose release will serve the
	// packages. The default is the manifest's homepage.
	Repo string
	// CLI overrides the shape chosen in bundle/bundle.toml.
	CLI CLI
	// Major overrides the major version of OpenCode that is chosen there.
	Major int
	// Targets limits a bundled release to these triples.
	Targets []string
	// From is a folder with OpenCode's tarballs, to use instead of npm.
	From string
	// RequireAll makes a triple that is not locked an error, not a [Skip].
	RequireAll bool
	// Progress is told each step and each download.
	Progress io.Writer
}

// Release is what [Build] made.
type Release struct {
	Tag      string    `json:"tag"`
	CLI      CLI       `json:"cli"`
	Packages []Package `json:"packages"`
	// Manifest is the path of the marketplace's form of orax.toml.
	Manifest string `json:"manifest"`
	// Programs has the paths of the adapter alone for each platform, of their checksums,
	// and of the entry for the ACP registry.
	Programs []string `json:"programs"`
	// ClaudeCode is nil if the checkout has no such plugin.
	ClaudeCode *ClaudeCodePlugin `json:"claudeCode,omitempty"`
	Skipped    []Skip            `json:"skipped,omitempty"`
	// Removed are packages from an earlier build of this tag that the new
	// manifest does not list.
	Removed []string `json:"removed,omitempty"`
}

// A Skip is a triple that has no package, and what to do about that.
type Skip struct {
	Target string `json:"target"`
	Reason string `json:"reason"`
}

// steps make a release, cheapest first. Only the last touches earlier output.
var steps = []struct {
	name string
	run  func(*release, context.Context) error
}{
	{"Reading the project", (*release).readProject},
	{"Checking the tag", (*release).checkTag},
	{"Choosing the repository", (*release).chooseRepository},
	{"Checking the plugin's files", (*release).readSharedFiles},
	{"Checking the files for Claude Code", (*release).readClaudeCodePlugin},
	{"Choosing the packages", (*release).choosePackages},
	{"Preparing the output folder", (*release).makeStage},
	{"Fetching and checking any bundled OpenCode", (*release).fetchOpenCode},
	{"Compiling the adapter", (*release).compileAdapters},
	{"Packing and verifying", (*release).pack},
	{"Writing the marketplace manifest", (*release).writeListing},
	{"Packing the program alone", (*release).packPrograms},
	{"Packing the plugin for Claude Code", (*release).packClaudeCodePlugin},
	{"Moving the release into place", (*release).publish},
}

// Build makes the packages of a release, and the manifest that lists them in a
// marketplace. With the same release of Go, one commit always gives the same
// bytes. If it fails, the output folder keeps what it had.
func Build(ctx context.Context, options BuildOptions) (Release, error) {
	r := &release{options: options}
	r.options.Progress = cmp.Or(options.Progress, io.Discard)
	defer func() { removeStage(r.stageLock) }()
	for _, step := range steps {
		if err := context.Cause(ctx); err != nil {
			return Release{}, err
		}
		fmt.Fprintln(r.options.Progress, step.name)
		if err := step.run(r, ctx); err != nil {
			return Release{}, err
		}
	}
	return r.result, nil
}

// A release is the state that the steps hand on.
type release struct {
	options BuildOptions
	project
	downloads string            // the address below which the packages will be served
	sources   string            // and that of the tagged checkout's files
	shared    map[string]member // what every package holds
	packages  []*pendingPackage
	stage     string // a scratch folder inside the output folder
	stageLock *flock.Flock
	outputs   []string // the files to move from the stage, by relative path
	result    Release

	claudeCodeFiles    map[string]member // nil if the checkout has no such plugin
	claudeCodeManifest map[string]any    // not a struct, so that every key is passed on
}

type pendingPackage struct {
	triple   string   // "" for the universal package
	targets  []target // whose adapters it holds
	modules  []module // the modules that those adapters link
	openCode npm.Package
	tarball  string
	verified Package
}

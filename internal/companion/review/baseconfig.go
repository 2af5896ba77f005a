package review

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/host/state"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/companion/review/change"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// A change has no say in its own review. OpenCode runs a project's plugins, sends the user's keys to
// the addresses in its config, and hands its instructions to the model. So for commits under review
// it runs in a mirror that has the config as it was before them. Of their own config, only the
// denials count.

// mirrorLifetime is far more than a review may take. An older mirror was left by a killed one.
const mirrorLifetime = 24 * time.Hour

// Git's modes for what is no ordinary file.
const (
	modeAbsent    = "000000"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// isolate sets the reviewer's mirror and proposals, and returns what removes the mirror.
func (r *reviewer) isolate(ctx context.Context) (remove func(), err error) {
	remove = func() {}
	c := r.change
	if c.Commits.To == "" {
		return remove, nil
	}
	repository, err := r.launcher.Git(ctx, c.Root)
	if err != nil {
		return remove, err
	}
	before, after, err := changedFiles(ctx, repository, c.Commits)
	if err != nil {
		return remove, err
	}
	if err := r.readProposals(before, after); err != nil || !c.Commits.CheckedOut {
		return remove, err
	}
	cli, err := r.launcher.Find(ctx)
	if err != nil {
		return remove, err
	}
	// OpenCode loads config from all the folders above, so a shared temporary folder will not do.
	mirrors := filepath.Join(r.launcher.Env.CacheHome(), product.Name, "reviews")
	state.Prune(mirrors, mirrorLifetime)
	folder := filepath.Join(mirrors, strings.ToLower(rand.Text()[:10]))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return remove, err
	}
	remove = func() { os.RemoveAll(folder) }
	resolved, err := realpath.Of(folder)
	if err != nil {
		return remove, err
	}
	if r.mirror, err = r.launcher.Workspace(cli, c.Dir).Mirror(ctx, resolved, c.Root, before); err != nil {
		return remove, err
	}
	// This file names the project. Without it, OpenCode takes a repository that has no commit for the
	// user's project "global", and moves that here (1.19.5, 2.2.5).
	projectFile := filepath.Join(r.mirror.At(c.Root), ".git", "opencode")
	return remove, os.WriteFile(projectFile, []byte(product.Name+"-review"), 0o600)
}

// changedFiles returns the files that the commits change, before and after, by their absolute paths.
func changedFiles(
	ctx context.Context, r git.Repository, commits change.Commits,
) (before, after map[string]config.Original, err error) {
	fields, err := r.Fields(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none",
		commits.From, commits.To)
	before = map[string]config.Original{}
	after = map[string]config.Original{}
	for entry := range slices.Chunk(fields, 2) {
		var oldMode, newMode, oldID, newID string
		if _, err := fmt.Sscanf(entry[0], ":%s %s %s %s", &oldMode, &newMode, &oldID, &newID); err != nil {
			return nil, nil, err
		}
		path := filepath.Join(r.Root, entry[1])
		before[path] = blob(ctx, r, entry[1], oldMode, oldID)
		after[path] = blob(ctx, r, entry[1], newMode, newID)
	}
	return before, after, err
}

func blob(ctx context.Context, r git.Repository, name, mode, id string) config.Original {
	return config.Original{Exists: mode != modeAbsent, Link: mode == modeLink, Read: func() ([]byte, error) {
		switch mode {
		case modeAbsent:
			return nil, nil
		case modeSubmodule:
			return nil, lang.Errorf(
				"the commits under review move the submodule %s, from which OpenCode loads config: "+
					"review that change apart", name)
		}
		content, err := r.Run(ctx, "cat-file", "blob", id)
		return []byte(content), err
	}}
}

// readProposals takes the rules from each config that the commits change: as they leave it, and as
// it is on disk. It fails if one would have sent the review to another model.
func (r *reviewer) readProposals(before, after map[string]config.Original) error {
	for _, folder := range config.Upwards(r.change.Dir, r.change.Root) {
		for name, path := range configsIn(folder, after) {
			var versions []config.Proposal
			for _, read := range []func() ([]byte, error){
				func() ([]byte, error) { return contentOf(after[path], path) },
				func() ([]byte, error) { return config.ReadFile(path) },
			} {
				content, err := read()
				proposal, fault := config.ParseProposal(name, content)
				if err = cmp.Or(err, fault); err != nil {
					return lang.Errorf("nothing was sent, because the rules in %s cannot be read: %w", path, err)
				}
				versions = append(versions, proposal)
			}
			r.proposals = append(r.proposals, versions...)
			content, _ := before[path].Read()
			base, _ := config.ParseProposal(name, content) // A base that is broken names no model.
			differs := func(p config.Proposal) bool { return p.Models != "" && p.Models != base.Models }
			if r.options.Model == "" && slices.ContainsFunc(versions, differs) {
				return lang.Errorf(
					"nothing was sent, because %s names another model or provider than before the commits under "+
						"review, and a change does not choose its own reviewer: pass --model, "+
						"with one that is set up outside them", path)
			}
		}
	}
	return nil
}

// configsIn returns the changed files from which OpenCode reads settings in a folder, by the name
// under which it finds them there. That may be a link's.
func configsIn(folder string, changed map[string]config.Original) map[string]string {
	configs := map[string]string{}
	consider := func(found, path string) {
		name, err := filepath.Rel(folder, found)
		if _, isChanged := changed[path]; isChanged && err == nil && config.IsProposal(filepath.ToSlash(name)) {
			configs[filepath.ToSlash(name)] = path
		}
	}
	for _, found := range config.Glob("{,.opencode/}opencode.{json,jsonc}", folder) {
		target, _ := realpath.Of(found)
		consider(found, target)
	}
	for path := range changed {
		consider(path, path)
	}
	return configs
}

// contentOf reads a version of a file. A link is followed on disk.
func contentOf(version config.Original, path string) ([]byte, error) {
	if version.Link {
		return config.ReadFile(path)
	}
	return version.Read()
}

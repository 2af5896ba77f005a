package secrets

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// Among returns the withheld ones among the paths of a diff. Those that are not on disk,
// such as a deleted file's, are in none of git's lists, so git is asked about each.
func (p *Policy) Among(ctx context.Context, names []string) (withheld map[string]bool, err error) {
	withheld = map[string]bool{}
	gone := map[*repository][]string{}
	for _, name := range names {
		parent, err := p.folder(ctx, path.Dir(name))
		if err != nil {
			return nil, err
		}
		if _, err := os.Lstat(filepath.Join(p.Root, name)); err == nil || parent.in == nil || p.isBehindLink(name) {
			verdict, _ := p.Judge(ctx, name) // Its folder is known.
			withheld[name] = verdict == Withheld || p.holdsKey(name)
			continue
		}
		withheld[name] = p.Forbids(name)
		gone[parent.in] = append(gone[parent.in], "./"+strings.TrimPrefix(name, parent.in.name+"/"))
	}
	for r, names := range gone {
		ignored, err := r.Query(ctx, names, "check-ignore", "-z", "--stdin")
		if err != nil && !git.IsNoMatch(err) {
			return nil, err
		}
		attributes, err := r.Query(ctx, names, "check-attr", "-z", "--stdin", "filter")
		if err != nil {
			return nil, err
		}
		for entry := range slices.Chunk(attributes, 3) { // A path, "filter" and its value.
			if !slices.Contains([]string{"unspecified", "unset", "lfs"}, entry[len(entry)-1]) {
				ignored = append(ignored, entry[0])
			}
		}
		for _, name := range ignored {
			withheld[path.Join(r.name, name)] = true
		}
	}
	return withheld, nil
}

// isBehindLink finds the paths that git refuses to judge.
func (p *Policy) isBehindLink(name string) bool {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if _, err := os.Readlink(filepath.Join(p.Root, folder)); err == nil {
			return true
		}
	}
	return false
}

// holdsKey is false for a link, of which a diff shows only the target's name.
func (p *Policy) holdsKey(name string) bool {
	file := filepath.Join(p.Root, name)
	info, err := os.Lstat(file)
	return err == nil && info.Mode().IsRegular() && HoldsKey(file)
}

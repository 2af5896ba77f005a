package checkpoint

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/ora-space/opencode-agent/internal/workspace"
)

// Diff returns what differs between two checkpoints of one tree. Of the files that git ignores, it has
// only those that were there before and have changed. Folders that git ignores are not looked into.
func Diff(from, to *Checkpoint) []Change {
	changes := diff(nil, from.root, from.top, to.top)
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

// MovedIn returns those of the changes since c whose files may have come from where it did not look, and
// so be the only copy. They were not in c under any name, and are older than it or a file without a copy is gone.
func (c *Checkpoint) MovedIn(changes []Change) map[workspace.Path]bool {
	known := map[Digest]bool{}
	isUnkeptGone := false
	for _, change := range changes {
		isUnkeptGone = isUnkeptGone || change.Before.Unkept && !change.After.Exists
		known[change.Before.Digest] = true
	}
	movedIn := map[workspace.Path]bool{}
	for _, change := range changes {
		if change.After.HasContent() && !known[change.After.Digest] {
			info, err := os.Lstat(string(change.Path))
			movedIn[change.Path] = isUnkeptGone || err == nil && c.Began.Sub(info.ModTime()) > tick(info)
		}
	}
	return movedIn
}

func diff(changes []Change, path string, from, to *folder) []Change {
	if from == to {
		return changes
	}
	for _, before := range from.entries() {
		changes = diffEntry(changes, filepath.Join(path, before.Name), before, to.find(before.Name))
	}
	for _, after := range to.entries() {
		if from.find(after.Name).Name == "" && !after.Ignored {
			changes = diffEntry(changes, filepath.Join(path, after.Name), entry{}, after)
		}
	}
	return changes
}

func diffEntry(changes []Change, path string, before, after entry) []Change {
	change := Change{workspace.Path(path), before.Version, after.Version}
	// A file that git has begun or ceased to ignore has another version, though nobody has touched it.
	isUntouched := before.Stamp != 0 && before.Stamp == after.Stamp ||
		before.Ignored != after.Ignored && before.Version.Mode.IsDir() && after.Version.Mode.IsDir()
	if before.Version != after.Version && !isUntouched {
		changes = append(changes, change)
	}
	if !change.IsKept() { // What is in a folder that was not read has not been made or deleted.
		return changes
	}
	return diff(changes, path, before.Folder, after.Folder)
}

func (f *folder) entries() []entry {
	if f == nil {
		return nil
	}
	return f.Entries
}

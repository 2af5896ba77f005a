package worktree

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ora-space/opencode-agent/internal/base/host/self"
	"github.com/ora-space/opencode-agent/internal/base/text/lang"
	"github.com/ora-space/opencode-agent/internal/base/text/termtext"
	"github.com/ora-space/opencode-agent/internal/base/text/wording"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/product"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

const mostListed = 20

// Save writes the patch, and stages the copy's files so that git's diff shows the new ones. A failure is in Unsaved.
func (w *Worktree) Save(ctx context.Context, launcher *opencode.Launcher) {
	w.Unsaved = ""
	if err := w.save(ctx, launcher); err != nil {
		w.Unsaved = lang.Text(err)
	}
}

func (w *Worktree) save(ctx context.Context, launcher *opencode.Launcher) error {
	r, err := w.openStaged(ctx, launcher)
	if err != nil {
		return err
	}
	if _, err := r.Run(ctx, "diff-index", "--cached", "--binary", "--output="+w.Patch, w.Start); err != nil {
		return err
	}

	ignored, errIgnored := r.Ignored(ctx)
	submodules, errSubmodules := r.Gitlinks(ctx, "ls-files", "--stage", "-z")
	w.Unpatched = slices.DeleteFunc(slices.Sorted(maps.Keys(ignored)), w.isAsInOrigin)
	for _, name := range submodules {
		if entries, _ := os.ReadDir(filepath.Join(w.Path, name)); len(entries) > 0 { // The copy began without any.
			w.Unpatched = append(w.Unpatched, name)
		}
	}
	return cmp.Or(errIgnored, errSubmodules)
}

// isAsInOrigin is true of the config files that were copied.
func (w *Worktree) isAsInOrigin(name string) bool {
	copied, errCopied := os.ReadFile(filepath.Join(w.Path, name))
	original, errOriginal := os.ReadFile(filepath.Join(w.Origin, name))
	return errCopied == nil && errOriginal == nil && bytes.Equal(copied, original)
}

// openStaged returns the copy with all files added, also those of a repository that the rescue has made. Git adds
// such a one's files only if the index already has an entry inside it, so each gets one that the next add removes.
func (w *Worktree) openStaged(ctx context.Context, launcher *opencode.Launcher) (git.Repository, error) {
	r, err := open(ctx, launcher, w.Path)
	if err != nil {
		return r, err
	}
	original, errOriginal := r.Gitlinks(ctx, "ls-tree", "-r", "-z", w.Start)
	staged, errStaged := r.Gitlinks(ctx, "ls-files", "--stage", "-z")
	anyBlob, errBlob := r.Line(ctx, "hash-object", "-w", "--stdin")
	if err := cmp.Or(errOriginal, errStaged, errBlob); err != nil {
		return r, err
	}
	made := slices.DeleteFunc(staged, func(name string) bool { return slices.Contains(original, name) })
	for isFirst := true; isFirst || len(made) > 0; isFirst = false {
		var entries []string
		for _, name := range made {
			entries = append(entries, "100644 "+anyBlob+"\t"+name+"/"+product.Name+"-placeholder")
		}
		_, errSeed := r.Query(ctx, entries, "update-index", "-z", "--replace", "--index-info")
		untracked, errList := r.Fields(ctx, "ls-files", "-z", "--others", "--exclude-standard")
		if err := cmp.Or(errSeed, errList); err != nil {
			return r, err
		}
		seeded := made
		made = nil
		for _, name := range untracked {
			if folder, isRepository := strings.CutSuffix(name, "/"); isRepository && !slices.Contains(seeded, folder) {
				made = append(made, folder)
			}
		}
	}
	_, err = r.Run(ctx, "add", "--all")
	return r, err
}

// Markdown says what has become of the original, and how to see, take or drop the result.
// It is given the commands for the last two.
func (w *Worktree) Markdown(apply, drop string) string {
	var origin string
	switch {
	case !w.OriginChecked:
		origin = lang.Sprintf("It worked on a copy. Whether a command has changed your own files was not checked.")
	case w.OriginChanges != nil:
		origin = lang.Sprintf("It worked on a copy, but meanwhile these files of yours have changed, "+
			"by your hand or by one of its commands: %s.", list(w.OriginChanges))
	default:
		origin = lang.Sprintf("It worked on a copy, and when it ended your files were as before. " +
			"Folders that git ignores were not checked.")
	}
	if _, err := os.Stat(w.Path); errors.Is(err, fs.ErrNotExist) {
		return origin + "\n" + lang.Sprintf("That copy has been deleted. Whatever was applied from it stays.")
	}
	if w.Unsaved != "" {
		return origin + "\n" + lang.Sprintf("No patch could be made of its work (%s). All of it is in %s.",
			wording.Plain(termtext.Line(w.Unsaved)), wording.Code(w.Path))
	}
	return strings.TrimSpace(strings.Join([]string{
		origin,
		lang.Sprintf("To see the result:"),
		wording.Block("git -C " + self.Quote(w.Path) + " diff " + w.Start[:12]),
		lang.Sprintf("%s takes it, and %s deletes the copy.", apply, drop),
		w.UnpatchedNote(),
	}, "\n"))
}

// UnpatchedNote names what cannot be applied, or is "".
func (w *Worktree) UnpatchedNote() string {
	if len(w.Unpatched) == 0 {
		return ""
	}
	return lang.Sprintf("These are only in the copy, because git ignores them or they are submodules: %s.",
		list(w.Unpatched))
}

func list(names []string) string {
	var spans []string
	for _, name := range names[:min(len(names), mostListed)] {
		spans = append(spans, wording.Code(termtext.Line(name)))
	}
	if more := len(names) - mostListed; more > 0 {
		spans = append(spans, lang.Sprintf("and %d more", more))
	}
	return strings.Join(spans, ", ")
}

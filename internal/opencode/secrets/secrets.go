// Package secrets is the one place that says which files are withheld from a reviewer
// or a delegation: from its diff, its reads and its searches alike.
//
// A file is withheld if
//   - it is a well-known file of credentials, or holds a private key or a token;
//   - the user's rules do not let a chat read it unasked;
//   - git ignores it, unless what git ignores is a whole folder of dependencies;
//   - it has a git filter other than LFS, since that may be what encrypts it; or
//   - it is in .git.
//
// Letter case and the way that an accent is encoded make no difference.
package secrets

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ora-space/opencode-agent/internal/base/host/realpath"
	"github.com/ora-space/opencode-agent/internal/base/secret"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
	"github.com/ora-space/opencode-agent/internal/workspace"
	"github.com/ora-space/opencode-agent/internal/workspace/git"
)

// dependencyFolders hold other people's published source.
var dependencyFolders = []string{"node_modules", "vendor", ".venv", "venv", "pods"}

// Verdict is what a path is to a model.
type Verdict int

// A Dependency may be read, but a search goes into one only if it starts there.
const (
	Withheld Verdict = iota
	Dependency
	Readable
)

// Policy judges the paths of one workspace. It asks git once, so take a new one for each
// diff, read or search. It is not safe for concurrent use.
type Policy struct {
	// Root is the top of the workspace, without symbolic links.
	Root string

	launcher *opencode.Launcher
	// dir is where a chat works, and base is that of [Rules].
	dir, base string
	agents    [][]rule
	paths     map[string]bool // folded
	folders   map[string]folder
}

// folder is what is known of one whose parents are known.
type folder struct {
	verdict Verdict
	in      *repository // nil outside git
}

// repository is the workspace's, or one inside it.
type repository struct {
	git.Repository
	name string // of its folder
	// hidden has the paths that it ignores or filters, by their folded spelling.
	hidden map[string][]string
}

// New returns the policy for the workspace around dir. With zero rules, it goes by the files alone.
func New(launcher *opencode.Launcher, dir string, rules Rules) *Policy {
	p := &Policy{Root: workspace.Root(dir), launcher: launcher, base: rules.Base}
	within, _ := workspace.Within(p.Root, dir, ".")
	p.dir = filepath.Join(p.Root, within)
	p.folders = map[string]folder{}
	p.paths = map[string]bool{}
	for _, agent := range rules.Agents {
		p.agents = append(p.agents, compile(agent))
	}
	for _, name := range rules.Paths {
		p.paths[workspace.Fold(name)] = true
	}
	return p
}

// Forbids reports whether a file is withheld by its path from the root alone. It need not exist.
func (p *Policy) Forbids(name string) bool {
	if secret.IsCredentialFile(name) || p.paths[workspace.Fold(name)] {
		return true
	}
	file := filepath.Join(p.Root, name)
	asked, _ := filepath.Rel(p.base, file) // Both are absolute, if there are any rules.
	fromDir, _ := filepath.Rel(p.dir, file)
	return p.rulesForbid(spellings{
		filepath.ToSlash(asked), []string{name, filepath.ToSlash(fromDir)}, filepath.ToSlash(file),
	})
}

func (p *Policy) rulesForbid(file spellings) bool {
	return slices.ContainsFunc(p.agents, func(rules []rule) bool { return forbids(rules, file) })
}

// HoldsKey reports whether a file on disk has a private key or a token in it. The content of a
// file that is too large to be sent does not matter.
func HoldsKey(file string) bool {
	content, _ := config.ReadFile(file) // What we cannot read, we cannot send.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return secret.HoldsKey(string(text))
}

// Judge takes the path of a file on disk, from the root, with slashes. It follows no link: see [Policy.Resolve].
// Nor does it look inside: see [HoldsKey]. With an error the path is withheld.
func (p *Policy) Judge(ctx context.Context, name string) (Verdict, error) {
	if p.Forbids(name) {
		return Withheld, nil
	}
	parent, err := p.folder(ctx, path.Dir(name))
	if err != nil || p.hides(parent, name) {
		return Withheld, err
	}
	return parent.verdict, nil
}

// Withholds judges a file that OpenCode reads by itself, which may be anywhere, and the file
// that it leads to. As in a read, a link must not lead out of the workspace. Source says which
// file of the workspace a path stands for.
func (p *Policy) Withholds(ctx context.Context, file string, source func(string) string) bool {
	target, err := realpath.Of(file)
	if err != nil || HoldsKey(target) {
		return true
	}
	file = source(file)
	target = source(target)
	_, startsInside := workspace.Within(p.Root, "", filepath.Dir(file))
	_, endsInside := workspace.Within(p.Root, "", target)
	return startsInside && !endsInside || p.withholdsAnywhere(ctx, file) || p.withholdsAnywhere(ctx, target)
}

// withholdsAnywhere asks the file's own repository, if it is outside the workspace.
func (p *Policy) withholdsAnywhere(ctx context.Context, file string) bool {
	if _, inside := workspace.Within(p.Root, "", filepath.Dir(file)); !inside {
		absolute := filepath.ToSlash(file)
		if secret.IsCredentialFile(absolute) || p.rulesForbid(spellings{asked: absolute, absolute: absolute}) {
			return true
		}
		p = New(p.launcher, filepath.Dir(file), Rules{})
	}
	folder, _ := workspace.Within(p.Root, "", filepath.Dir(file))
	verdict, _ := p.Judge(ctx, path.Join(folder, filepath.Base(file)))
	return verdict == Withheld
}

// JudgeFolder is [Policy.Judge] for a folder. The files of one that is not withheld may still be.
func (p *Policy) JudgeFolder(ctx context.Context, name string) (Verdict, error) {
	f, err := p.folder(ctx, name)
	return f.verdict, err
}

// Resolve returns where a path really leads, from the root. A relative path starts in dir.
func (p *Policy) Resolve(dir, typed string) (string, error) {
	typed = config.Resolve(dir, cmp.Or(typed, "."))
	outside := errors.New("that is outside the workspace")
	if !workspace.Around(p.Root, p.launcher.Env.Home()).Holds(typed) {
		return "", outside
	}
	resolved, err := realpath.Of(typed)
	if err != nil {
		return "", errors.New("there is no such file")
	}
	name, err := filepath.Rel(p.Root, resolved)
	if err != nil || !filepath.IsLocal(name) {
		return "", outside
	}
	return filepath.ToSlash(name), nil
}

// hides asks the disk whether another spelling is the same file: BUILD need not be build.
func (p *Policy) hides(parent folder, name string) bool {
	if workspace.Fold(path.Base(name)) == ".git" {
		return true
	}
	return parent.in != nil && slices.ContainsFunc(parent.in.hidden[workspace.Fold(name)], func(hidden string) bool {
		one, errOne := os.Lstat(filepath.Join(p.Root, name))
		other, errOther := os.Lstat(filepath.Join(p.Root, hidden))
		return errOne != nil || errOther != nil || os.SameFile(one, other)
	})
}

func (p *Policy) folder(ctx context.Context, name string) (f folder, err error) {
	if known, ok := p.folders[name]; ok {
		return known, nil
	}
	f.verdict = Readable
	if name != "." {
		if f, err = p.folder(ctx, path.Dir(name)); err != nil {
			return folder{}, err
		}
	}
	switch {
	case f.verdict == Withheld || !p.hides(f, name):
	case slices.Contains(dependencyFolders, workspace.Fold(path.Base(name))):
		f.verdict = Dependency
	default:
		f.verdict = Withheld
	}
	if f.verdict != Withheld && config.IsRepository(filepath.Join(p.Root, name)) {
		if f.in, err = p.open(ctx, name); err != nil {
			return folder{}, err
		}
	}
	p.folders[name] = f
	return f, nil
}

// open asks the repository at a folder what it ignores or filters.
func (p *Policy) open(ctx context.Context, name string) (*repository, error) {
	opened, err := p.launcher.Git(ctx, filepath.Join(p.Root, name))
	if err != nil {
		return nil, err
	}
	r := &repository{opened, name, map[string][]string{}}
	var ignored map[string]bool
	var errIgnored error
	var listing sync.WaitGroup // Each list is a walk of the whole tree.
	listing.Go(func() { ignored, errIgnored = r.Ignored(ctx) })
	filtered, errFiltered := r.Fields(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--cached", "--",
		".", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)", ":(exclude,attr:filter=lfs)")
	listing.Wait()
	for _, entry := range slices.AppendSeq(filtered, maps.Keys(ignored)) {
		hidden := path.Join(name, entry)
		r.hidden[workspace.Fold(hidden)] = append(r.hidden[workspace.Fold(hidden)], hidden)
	}
	return r, cmp.Or(errIgnored, errFiltered)
}

// Decode returns the text of a file that is not UTF-8, if git's attributes declare its encoding. Name is from the root.
func (p *Policy) Decode(ctx context.Context, name, content string) (text string, ok bool) {
	file := filepath.Join(p.Root, name)
	r, err := p.launcher.Git(ctx, workspace.Root(filepath.Dir(file)))
	if err != nil {
		return "", false
	}
	declared := r.Encoding(ctx, file)
	if declared == nil {
		return "", false
	}
	text, err = declared.NewDecoder().String(content)
	return text, err == nil
}

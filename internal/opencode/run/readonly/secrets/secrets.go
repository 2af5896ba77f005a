// Package secrets is the one place that says which files are withheld from a reviewer
// or a delegation: from its diff, its reads and its searches alike.
//
// A file is withheld if
//   - it is named *.env or *.env.*, apart from *.env.example;
//   - a read rule of the user's denies it;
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
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/ora-space/opencode-agent/internal/base/host/git"
	"github.com/ora-space/opencode-agent/internal/base/host/workspace"
	"github.com/ora-space/opencode-agent/internal/opencode"
	"github.com/ora-space/opencode-agent/internal/opencode/config"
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
	// Permissions are the user's read rules, with paths from Root.
	Permissions []config.Permission

	launcher *opencode.Launcher
	rules    []rule
	folders  map[string]folder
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

// Load returns the policy for the workspace around dir. More rules come after the config's.
func Load(ctx context.Context, launcher *opencode.Launcher, dir string, more ...config.Permission) (*Policy, error) {
	snapshot, err := opencode.ReadConfig(ctx, launcher, dir, config.Keep)
	if err != nil {
		return nil, err
	}
	p := &Policy{Root: workspace.Root(dir), launcher: launcher, folders: map[string]folder{}}
	within, _ := workspace.Within(p.Root, dir, ".")
	for _, document := range snapshot.Documents {
		for _, rule := range document.ReadRules {
			p.Permissions = append(p.Permissions, rule)
			if rule.Denied && within != "." { // Its author may have meant a path from dir.
				p.Permissions = append(p.Permissions, Deny(path.Join(within, rule.Pattern)))
			}
		}
	}
	p.Permissions = append(p.Permissions, more...)
	p.rules = compile(p.Permissions, launcher.Env.Home())
	return p, nil
}

// Deny returns the rule that withholds the files which match a pattern.
func Deny(pattern string) config.Permission {
	return config.Permission{Tool: "read", Pattern: pattern, Denied: true}
}

func (p *Policy) isNamed(name string) bool {
	return isDotenv(fold(path.Base(name))) || denied(p.rules, fold(name), fold(filepath.ToSlash(filepath.Join(p.Root, name))))
}

// Judge takes the path of a file on disk, from the root, with slashes. It follows no link: see [Policy.Resolve].
// With an error the path is withheld.
func (p *Policy) Judge(ctx context.Context, name string) (Verdict, error) {
	if p.isNamed(name) {
		return Withheld, nil
	}
	parent, err := p.folder(ctx, path.Dir(name))
	if err != nil || p.hides(parent, name) {
		return Withheld, err
	}
	return parent.verdict, nil
}

// Withholds judges a file that OpenCode reads by itself, which may be anywhere, and the file
// that it leads to. As in a read, a link must not lead out of the workspace.
func (p *Policy) Withholds(ctx context.Context, file string) bool {
	target, err := filepath.EvalSymlinks(file)
	_, startsInside := workspace.Within(p.Root, "", filepath.Dir(file))
	_, endsInside := workspace.Within(p.Root, "", target)
	return err != nil || startsInside && !endsInside || p.withholdsAnywhere(ctx, file) || p.withholdsAnywhere(ctx, target)
}

// withholdsAnywhere asks the file's own repository, if it is outside the workspace.
func (p *Policy) withholdsAnywhere(ctx context.Context, file string) bool {
	if _, inside := workspace.Within(p.Root, "", filepath.Dir(file)); !inside {
		if denied(p.rules, fold(filepath.ToSlash(file)), fold(filepath.ToSlash(file))) {
			return true
		}
		p = &Policy{Root: workspace.Root(filepath.Dir(file)), launcher: p.launcher, folders: map[string]folder{}}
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
	if !filepath.IsAbs(typed) {
		typed = filepath.Join(dir, typed)
	}
	outside := errors.New("that is outside the workspace")
	if !workspace.Around(p.Root, p.launcher.Env.Home()).Holds(typed) {
		return "", outside
	}
	resolved, err := filepath.EvalSymlinks(typed)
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
	if fold(path.Base(name)) == ".git" {
		return true
	}
	return parent.in != nil && slices.ContainsFunc(parent.in.hidden[fold(name)], func(hidden string) bool {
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
	case slices.Contains(dependencyFolders, fold(path.Base(name))):
		f.verdict = Dependency
	default:
		f.verdict = Withheld
	}
	if _, err := os.Lstat(filepath.Join(p.Root, name, ".git")); err == nil && f.verdict != Withheld {
		if f.in, err = p.open(ctx, name); err != nil {
			return folder{}, err
		}
	}
	p.folders[name] = f
	return f, nil
}

// open asks the repository at a folder what it ignores or filters.
func (p *Policy) open(ctx context.Context, name string) (*repository, error) {
	opened, err := git.Open(ctx, p.launcher.Spawner, p.launcher.Env, filepath.Join(p.Root, name))
	if err != nil {
		return nil, err
	}
	r := &repository{opened, name, map[string][]string{}}
	ignored, errIgnored := r.Ignored(ctx)
	filtered, errFiltered := r.Fields(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--cached", "--",
		".", ":(exclude,attr:!filter)", ":(exclude,attr:-filter)", ":(exclude,attr:filter=lfs)")
	for _, entry := range slices.Concat(ignored, filtered) {
		hidden := path.Join(name, entry)
		r.hidden[fold(hidden)] = append(r.hidden[fold(hidden)], hidden)
	}
	return r, cmp.Or(errIgnored, errFiltered)
}

func isDotenv(name string) bool {
	return !strings.HasSuffix(name, ".env.example") && (strings.HasSuffix(name, ".env") || strings.Contains(name, ".env."))
}

func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/ora-space/opencode-agent/internal/base/npm"
	"github.com/ora-space/opencode-agent/internal/product"
)

// The steps that make a release's files in a scratch folder, and move them into place.

const (
	packageDir  = "packages"
	listingName = "manifest.toml"
	openCode    = "opencode"
)

// fetchOpenCode takes one tarball at a time: they share the network and a progress bar.
func (r *release) fetchOpenCode(ctx context.Context) (err error) {
	if r.result.CLI != Bundled {
		return nil
	}
	for _, p := range r.packages {
		if r.options.From == "" {
			p.tarball, err = npm.Fetch(ctx, p.openCode, r.options.Progress)
		} else {
			p.tarball = filepath.Join(r.options.From, p.openCode.Tarball())
			if err = p.openCode.Check(p.tarball); errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s is missing: run `npm pack %s` in that folder", p.tarball, p.openCode)
			}
		}
		if errors.Is(err, npm.ErrMismatch) {
			return fmt.Errorf("%w; it is not the one in %s, so nothing was packed: fetch it again, "+
				"from a source that you trust", err, lockName)
		}
		if err != nil {
			return err
		}
	}
	return inParallel(ctx, r.packages, r.unpackOpenCode)
}

func (r *release) unpackOpenCode(ctx context.Context, p *pendingPackage) error {
	t := p.targets[0]
	program := r.stagedProgram(openCode, t)
	if err := npm.Extract(ctx, p.tarball, "bin/"+t.program(openCode), program); err != nil {
		return err
	}
	if err := t.checkProgram(program); err != nil {
		return fmt.Errorf("%s %w: remove that table from %s and run `%s`", p.openCode, err, lockName, syncCommand)
	}
	return nil
}

func (r *release) pack(ctx context.Context) error {
	return inParallel(ctx, r.packages, func(ctx context.Context, p *pendingPackage) error {
		members, err := r.membersOf(ctx, p)
		if err != nil {
			return err
		}
		file := filepath.Join(r.stage, r.packagePath(p.triple))
		if _, err := writeArchive(ctx, file, members); err != nil {
			return err
		}
		p.verified, err = Verify(ctx, file)
		return err
	})
}

func (r *release) membersOf(ctx context.Context, p *pendingPackage) (map[string]member, error) {
	members := maps.Clone(r.shared)
	for _, t := range p.targets {
		adapter := member{program: r.stagedProgram(product.Name, t)}
		if p.triple == "" {
			members[path.Join(programDir, filepath.Base(adapter.program))] = adapter
		} else {
			members[path.Join(programDir, t.program(product.Name))] = adapter
			members[path.Join(programDir, t.program(openCode))] = member{program: r.stagedProgram(openCode, t)}
		}
		linked, err := r.modules(ctx, t)
		if err != nil {
			return nil, err
		}
		p.modules = append(p.modules, linked...)
	}

	m := r.manifest
	m.Artifact.Target = p.triple
	manifest, manifestErr := encodeTOML(m)
	licenses, licensesErr := notices(p.modules, p.openCode)
	members[manifestName] = member{text: manifest}
	members[noticesName] = member{text: licenses}
	return members, errors.Join(manifestErr, licensesErr)
}

func (r *release) writeListing(context.Context) error {
	listing := r.manifest
	for _, pending := range r.packages {
		p := pending.verified
		p.Path = r.output(r.packagePath(p.Target))
		r.result.Packages = append(r.result.Packages, p)
		address := r.downloads + filepath.Base(p.Path)
		if p.Target == "" {
			listing.URL = address
			listing.SHA256 = p.SHA256
		} else {
			listing.Targets = append(listing.Targets, download{p.Target, address, p.SHA256})
		}
	}
	content, err := encodeTOML(listing)
	if err != nil {
		return err
	}
	r.result.Manifest = r.output(listingName)
	return os.WriteFile(filepath.Join(r.stage, listingName), content, 0o644)
}

// output marks a staged file for publishing, and returns the path that it will have.
func (r *release) output(name string) string {
	r.outputs = append(r.outputs, name)
	return filepath.Join(r.options.Out, name)
}

// stagedProgram returns the path of a program for t, named as in the universal package.
func (r *release) stagedProgram(name string, t target) string {
	return filepath.Join(r.stage, t.program(name+"-"+t.triple))
}

// packagePath returns the path of a triple's package, or with "" of the
// universal one, relative to the output folder.
func (r *release) packagePath(triple string) string {
	name := r.manifest.Identifier + "-" + r.result.Tag
	if triple != "" {
		name += "-" + triple
	}
	return filepath.Join(packageDir, name+".orax")
}

// inParallel does every item at once. The first failure stops the rest.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}

const stagePrefix = ".building-"

// makeStage puts the stage inside the output folder, so that a rename publishes
// it. A build holds a lock in its stage; one without was left by a killed build.
func (r *release) makeStage(context.Context) error {
	out, err := filepath.Abs(r.options.Out)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	locks, _ := fs.Glob(os.DirFS(out), stagePrefix+"*/lock")
	for _, name := range locks {
		lock := flock.New(filepath.Join(out, name))
		if abandoned, _ := lock.TryLock(); abandoned {
			removeStage(lock)
		}
	}
	if r.stage, err = os.MkdirTemp(out, stagePrefix); err != nil {
		return err
	}
	r.stageLock = flock.New(filepath.Join(r.stage, "lock"))
	return r.stageLock.Lock()
}

func removeStage(lock *flock.Flock) {
	if lock != nil {
		lock.Close() // Windows deletes no open file.
		os.RemoveAll(filepath.Dir(lock.Path()))
	}
}

// publish moves the outputs into place, all or none. They replace every package
// of the same tag, so that a release never mixes shapes or commits.
func (r *release) publish(context.Context) (err error) {
	var done [][2]string
	move := func(from, to string) error {
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.Rename(from, to)); err != nil {
			return err
		}
		done = append(done, [2]string{from, to})
		return nil
	}
	defer func() {
		if err != nil {
			for _, moved := range slices.Backward(done) {
				err = errors.Join(err, os.Rename(moved[1], moved[0]))
			}
		}
	}()

	replaced := slices.Clone(r.outputs)
	for _, triple := range append(triples(), "") {
		replaced = append(replaced, r.packagePath(triple), r.programPath(triple))
	}
	for _, name := range replaced {
		earlier := filepath.Join(r.options.Out, name)
		info, err := os.Lstat(earlier)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("the folder %s is in the way: move it", earlier)
		}
		if err := move(earlier, filepath.Join(r.stage, "replaced", name)); err != nil {
			return err
		}
		if !slices.Contains(r.outputs, name) {
			r.result.Removed = append(r.result.Removed, earlier)
		}
	}
	for _, name := range r.outputs {
		if err := move(filepath.Join(r.stage, name), filepath.Join(r.options.Out, name)); err != nil {
			return err
		}
	}
	return nil
}

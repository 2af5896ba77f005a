// Package npm fetches packages through the user's own npm, so that their
// registry, proxy and credentials apply and we need to know none of them.
package npm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// ErrNotFound means that the registry does not serve a package or a version.
var ErrNotFound = errors.New("the npm registry does not serve it")

// Package is one published version.
type Package struct {
	Name    string
	Version string
	// Integrity is the tarball's digest, as npm writes it: sha512-<base64>.
	// If it is empty, the registry's word is taken.
	Integrity string
}

func (p Package) String() string { return p.Name + "@" + p.Version }

// Tarball returns the name that `npm pack` gives the package's file.
func (p Package) Tarball() string {
	return strings.ReplaceAll(strings.TrimPrefix(p.Name, "@"), "/", "-") + "-" + p.Version + ".tgz"
}

// exactSpec admits nothing that npm would read as a flag, a range or an
// address, or that cmd.exe would interpret on its way to npm.cmd.
var exactSpec = regexp.MustCompile(`^(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*@\d+\.\d+\.\d+(-[\w.-]+)?$`)

// Validate reports whether p names exactly one version of a package.
func (p Package) Validate() error {
	if !exactSpec.MatchString(p.String()) {
		return fmt.Errorf("%q is not an npm package at an exact version, such as opencode-ai@1.2.3", p)
	}
	return nil
}

// Listing is what the registry has of one package.
type Listing struct {
	Latest   string
	Versions []string
}

// List asks the registry for the published versions of the named package.
func List(ctx context.Context, name string) (Listing, error) {
	var view struct {
		Latest   string          `json:"dist-tags.latest"`
		Versions json.RawMessage `json:"versions"`
	}
	if err := run(ctx, "", &view, "view", name, "versions", "dist-tags.latest"); err != nil {
		return Listing{}, fmt.Errorf("looking up %s: %w", name, err)
	}
	// Some releases of npm print a list of one as its element.
	listing := Listing{Latest: view.Latest, Versions: []string{view.Latest}}
	if bytes.HasPrefix(view.Versions, []byte("[")) {
		return listing, json.Unmarshal(view.Versions, &listing.Versions)
	}
	return listing, nil
}

// Resolve asks the registry for the digest of one version.
func Resolve(ctx context.Context, name, version string) (Package, error) {
	p := Package{Name: name, Version: version}
	if err := p.Validate(); err != nil {
		return p, err
	}
	if err := run(ctx, "", &p.Integrity, "view", p.String(), "dist.integrity"); err != nil {
		return p, fmt.Errorf("looking up %s: %w", p, err)
	}
	return p, nil
}

// run runs npm in dir and decodes its answer into result, unless that is nil.
func run(ctx context.Context, dir string, result any, args ...string) error {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "npm", append(args, "--json", "--no-update-notifier")...)
	cmd.Dir = dir
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("npm is not on PATH: install Node.js, which includes it")
	case err != nil:
		return failure(err, stdout.Bytes(), stderr.String())
	case result == nil:
		return nil
	}
	// From version 12, npm puts even one answer in a list.
	answer := json.RawMessage(stdout.Bytes())
	if list := []json.RawMessage{}; json.Unmarshal(answer, &list) == nil && len(list) == 1 {
		answer = list[0]
	}
	if err := json.Unmarshal(answer, result); err != nil {
		return fmt.Errorf("npm answered %.200q: %w", stdout.String(), err)
	}
	return nil
}

func failure(exit error, stdout []byte, stderr string) error {
	var report struct {
		Error struct{ Code, Summary string }
	}
	_ = json.Unmarshal(stdout, &report) // An npm that crashed wrote to stderr alone.
	if report.Error.Code == "E404" || report.Error.Code == "ETARGET" {
		return ErrNotFound
	}
	reason := cmp.Or(report.Error.Summary, strings.TrimSpace(stderr), exit.Error())
	return fmt.Errorf("npm failed: %s; check the network and `npm config get registry`, then try again", reason)
}

// ErrMismatch means that a tarball is not the one that was asked for.
var ErrMismatch = errors.New("the tarball does not match its digest")

// Check holds a tarball against p.Integrity.
func (p Package) Check(tarball string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	if p.Integrity == "" {
		return nil
	}
	hash := sha512.New()
	if _, err := io.Copy(hash, file); err != nil {
		return err
	}
	if got := "sha512-" + base64.StdEncoding.EncodeToString(hash.Sum(nil)); got != p.Integrity {
		return fmt.Errorf("%s: %w: expected %s, got %s", p.Tarball(), ErrMismatch, p.Integrity, got)
	}
	return nil
}

// Extract writes one member of a tarball to the executable file dest. The
// member is a slash-separated path below the package's root.
func Extract(ctx context.Context, tarball, member, dest string) error {
	file, err := os.Open(tarball)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()

	err = extract(file, "package/"+member, dest)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("unpacking %s from %s: %w", member, tarball, err)
	}
	return nil
}

func extract(tarball io.Reader, name, dest string) error {
	plain, err := gzip.NewReader(tarball)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return errors.New("it holds no such file")
		}
		if err != nil {
			return err
		}
		if header.Name != name || header.Typeflag != tar.TypeReg {
			continue
		}
		out, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, archive)
		return errors.Join(err, out.Sync(), out.Close())
	}
}

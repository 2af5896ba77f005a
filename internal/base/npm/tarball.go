package npm

import (
	"archive/tar"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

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

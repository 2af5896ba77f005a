package bundle

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/klauspost/compress/flate"
)

// A member is a file in an archive: a text, or a program streamed from disk.
type member struct {
	text    []byte
	script  bool // the text is executable
	program string
}

// writeArchive writes a zip file whose bytes depend only on its members' names
// and contents. It returns the file's SHA-256.
func writeArchive(ctx context.Context, name string, members map[string]member) (digest string, err error) {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	file, err := os.Create(name)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, file.Sync(), file.Close()) }()

	hash := sha256.New()
	archive := zip.NewWriter(io.MultiWriter(file, hash))
	archive.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, 6) })
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if err := members[name].addTo(ctx, archive, name); err != nil {
			return "", err
		}
	}
	err = archive.Close()
	return hex.EncodeToString(hash.Sum(nil)), err
}

func (m member) addTo(ctx context.Context, archive *zip.Writer, name string) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
	header.SetMode(0o644)
	if m.program != "" || m.script {
		header.SetMode(0o755)
	}
	w, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	if m.program == "" {
		_, err := w.Write(m.text)
		return err
	}
	program, err := os.Open(m.program)
	if err != nil {
		return err
	}
	defer program.Close()
	_, err = io.Copy(w, contextReader{ctx, program})
	return err
}

package bundle

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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

// Ora's limits on an archive.
const (
	maxArchiveSize = 512 << 20
	maxEntries     = 5000
	maxPathBytes   = 1024
	maxNameBytes   = 255
	maxDepth       = 32
)

func maxUnpackedSize(archiveSize int64) int64 { return min(1<<30, max(10<<20, 100*archiveSize)) }

var errTooManyEntries = fmt.Errorf("it has more than Ora's limit of %d entries", maxEntries)

// readIndex holds an archive against every rule that its index can answer, so
// that a hostile one is refused before anything is unpacked.
func readIndex(file *os.File) (*zip.Reader, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a folder: name a .orax file")
	case info.Size() > maxArchiveSize:
		return nil, fmt.Errorf("it is larger than Ora's limit of %d MiB", maxArchiveSize>>20)
	}
	var magic [4]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK\x03\x04" {
		return nil, errors.New("it is not a zip archive, as a .orax file must be")
	}

	// The zip reader loads the whole index, however many entries it has.
	source := &limitedReaderAt{file, maxEntries * 4 * maxPathBytes}
	archive, err := zip.NewReader(source, info.Size())
	switch {
	case errors.Is(err, errTooManyEntries), archive != nil && len(archive.File) > maxEntries:
		return nil, errTooManyEntries
	case err != nil && !errors.Is(err, zip.ErrInsecurePath):
		return nil, fmt.Errorf("it is damaged or incomplete (%w): download or build it again", err)
	}
	source.left = math.MaxInt64
	archive.RegisterDecompressor(zip.Deflate, flate.NewReader)

	limit := maxUnpackedSize(info.Size())
	room := uint64(limit)
	names := tree{}
	for _, entry := range archive.File {
		if err := checkEntry(entry, names); err != nil {
			return nil, fmt.Errorf("entry %.200q %w", entry.Name, err)
		}
		// An entry that holds more than it declares fails when it is read.
		if entry.UncompressedSize64 > room {
			return nil, fmt.Errorf("it unpacks to more than %d MiB, Ora's limit for an archive of its size", limit>>20)
		}
		room -= entry.UncompressedSize64
	}
	return archive, nil
}

// A limitedReaderAt fails once it has delivered its limit of bytes.
type limitedReaderAt struct {
	io.ReaderAt
	left int64
}

func (r *limitedReaderAt) ReadAt(p []byte, offset int64) (int, error) {
	r.left -= int64(len(p))
	if r.left < 0 {
		return 0, errTooManyEntries
	}
	return r.ReaderAt.ReadAt(p, offset)
}

func checkEntry(entry *zip.File, names tree) error {
	const encrypted = 1
	switch {
	case entry.Flags&encrypted != 0:
		return errors.New("is encrypted, which Ora refuses")
	case entry.Mode().Type()&^fs.ModeDir != 0:
		return errors.New("is a link or a device, which Ora refuses")
	case entry.Method != zip.Store && entry.Method != zip.Deflate:
		return fmt.Errorf("is compressed by method %d: use Store or Deflate", entry.Method)
	}
	name := strings.TrimSuffix(entry.Name, "/")
	if err := checkPath(name); err != nil {
		return err
	}
	return names.add(name, entry.Mode().IsDir())
}

var (
	drive         = regexp.MustCompile(`^[A-Za-z]:`)
	windowsDevice = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)`)
)

func checkPath(name string) error {
	switch {
	case len(name) > maxPathBytes || strings.Count(name, "/") >= maxDepth:
		return fmt.Errorf("is past Ora's limit of %d bytes and %d levels", maxPathBytes, maxDepth)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("must be named in UTF-8, without control characters")
	case name == "." || !fs.ValidPath(name) || strings.Contains(name, `\`) || drive.MatchString(name):
		return errors.New(`could leave the package's folder: use a relative path with "/" and without "." or ".."`)
	}
	for segment := range strings.SplitSeq(name, "/") {
		if len(segment) > maxNameBytes {
			return fmt.Errorf("has a part longer than Ora's limit of %d bytes", maxNameBytes)
		}
		if windowsDevice.MatchString(segment) {
			return errors.New("is named like a Windows device: rename it")
		}
	}
	return nil
}

// A tree holds an archive's files and folders, under their names in lower case.
type tree map[string]node

type node struct {
	name  string
	isDir bool
}

func (t tree) add(name string, isDir bool) error {
	for ; name != "."; name, isDir = path.Dir(name), true {
		key := strings.ToLower(name)
		added := node{name, isDir}
		switch earlier, taken := t[key]; {
		case !taken:
			t[key] = added
		case earlier == added && isDir:
			return nil
		default:
			return fmt.Errorf("collides with %q when letter case is ignored: rename one", earlier.name)
		}
	}
	return nil
}

// unpack writes an entry's content to w, and checks its size and checksum.
func unpack(ctx context.Context, entry *zip.File, w io.Writer) error {
	content, err := entry.Open()
	if err == nil {
		defer content.Close()
		_, err = io.Copy(w, contextReader{ctx, content})
	}
	if _, isDisk := errors.AsType[*fs.PathError](err); err == nil || isDisk || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("entry %q is damaged (%w): download or build the package again", entry.Name, err)
}

// A contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

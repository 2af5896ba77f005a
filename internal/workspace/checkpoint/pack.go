package checkpoint

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/snappy"

	"github.com/ora-space/opencode-agent/internal/base/text/lang"
)

const (
	// packName has the version of the format in it.
	packName = "contents-1.pack"
	// headerSize is that of a record's digest and length.
	headerSize = len(Digest{}) + 4
	// batchSize is how many bytes are gathered for one write.
	batchSize = 1 << 20
)

// ErrLost means that a pack lacks some content, or that it is damaged there.
var ErrLost = lang.Errorf("its copy is lost")

// Pack holds contents by their digests, in one file that only grows: to create a file for each would
// take many times as long. A record is a digest, a 32-bit big-endian length, and that many bytes
// in Snappy's format. Any number of goroutines and processes may use a pack at once.
type Pack struct {
	folder string

	mu   sync.Mutex
	file *os.File // nil until it is needed
	// offsets has each record that lies before end, and batched each one that waits in batch.
	offsets map[Digest]int64
	end     int64
	batch   []byte
	batched map[Digest]int
}

// OpenPack returns the pack in a folder. It touches no file.
func OpenPack(folder string) *Pack {
	return &Pack{folder: folder, offsets: map[Digest]int64{}, batched: map[Digest]int{}}
}

// Put adds the content of a version, unless it has none. It is stored by the next [Pack.Flush] at the latest.
func (p *Pack) Put(v Version, content []byte) error {
	if !v.HasContent() || p.has(v.Digest) {
		return nil
	}
	compressed := snappy.Encode(nil, content)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.batched[v.Digest] = len(p.batch)
	p.batch = append(p.batch, v.Digest[:]...)
	p.batch = binary.BigEndian.AppendUint32(p.batch, uint32(len(compressed)))
	p.batch = append(p.batch, compressed...)
	if len(p.batch) < batchSize {
		return nil
	}
	return p.flush()
}

func (p *Pack) has(d Digest) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, stored := p.offsets[d]
	_, batched := p.batched[d]
	return stored || batched
}

// Flush stores what has been put, and takes in what others have.
func (p *Pack) Flush() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flush()
}

func (p *Pack) flush() (err error) {
	batch := p.batch
	p.batch = nil
	defer clear(p.batched)
	if err := os.MkdirAll(p.folder, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(p.folder, packName+".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	if p.file == nil {
		if p.file, err = os.OpenFile(filepath.Join(p.folder, packName), os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if err := p.catchUp(); err != nil {
		return err
	}
	if _, err := p.file.WriteAt(batch, p.end); err != nil {
		return err
	}
	for digest, offset := range p.batched {
		p.offsets[digest] = p.end + int64(offset)
	}
	p.end += int64(len(batch))
	return nil
}

// catchUp reads the headers after end. It cuts off a last record that a kill or a full disk has left unfinished.
func (p *Pack) catchUp() error {
	size, err := p.file.Seek(0, io.SeekEnd)
	for err == nil && p.end < size {
		var digest Digest
		var length int64
		digest, length, err = p.header(p.end)
		next := p.end + int64(headerSize) + length
		if errors.Is(err, io.EOF) || next > size {
			return p.file.Truncate(p.end)
		}
		if err == nil {
			p.offsets[digest] = p.end
			p.end = next
		}
	}
	return err
}

func (p *Pack) header(offset int64) (digest Digest, length int64, err error) {
	var header [headerSize]byte
	_, err = p.file.ReadAt(header[:], offset)
	return Digest(header[:len(digest)]), int64(binary.BigEndian.Uint32(header[len(digest):])), err
}

// Get returns the content of a version, which it has checked against the digest.
func (p *Pack) Get(v Version) ([]byte, error) {
	if !v.HasContent() {
		return nil, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, known := p.offsets[v.Digest]; !known {
		if err := p.flush(); err != nil {
			return nil, err
		}
	}
	offset, known := p.offsets[v.Digest]
	if !known {
		return nil, ErrLost
	}

	_, length, errHeader := p.header(offset)
	compressed, errRead := io.ReadAll(io.NewSectionReader(p.file, offset+int64(headerSize), length))
	content, errDecode := snappy.Decode(nil, compressed)
	if cmp.Or(errHeader, errRead, errDecode) != nil || digestOf(content) != v.Digest {
		delete(p.offsets, v.Digest) // So the next Put stores it afresh.
		return nil, ErrLost
	}
	return content, nil
}

// Close lets go of the file. The pack opens it again if it is used again.
func (p *Pack) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file != nil {
		p.file.Close()
	}
	p.file = nil
	p.end = 0
	clear(p.offsets)
}

func (p *Pack) size() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.end
}

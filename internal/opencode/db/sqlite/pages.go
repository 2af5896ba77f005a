package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

const (
	fileHeaderSize = 100

	logHeaderSize   = 32
	frameHeaderSize = 24
	indexHeaderSize = 48    // stored twice, followed by locks
	indexCheckpoint = 128   // how many frames a checkpoint may have copied to the main file
	indexStart      = 136   // where the first block's page numbers begin
	indexBlockSize  = 32768 // half page numbers, half a hash table
)

type database struct {
	file             *os.File
	log              writeAheadLog
	pageSize, usable int
	seen             map[uint32]bool // pages
}

func (db *database) open(path string) error {
	db.seen = map[uint32]bool{}
	path, err := filepath.EvalSymlinks(path) // the log lies beside the real file
	if err != nil {
		return err
	}
	if db.file, err = os.Open(path); err != nil {
		return err
	}
	if err := db.log.open(path); err != nil {
		return err
	}
	header := make([]byte, fileHeaderSize)
	if n, _ := db.file.ReadAt(header, 0); n == 0 {
		return nil
	}
	if db.pageSize = int(binary.BigEndian.Uint16(header[16:])); db.pageSize == 1 {
		db.pageSize = 1 << 16
	}
	db.usable = db.pageSize - int(header[20])
	if !bytes.HasPrefix(header, []byte("SQLite format 3\x00")) || db.usable < 480 {
		return errDamaged
	}
	return nil
}

func (db *database) close() {
	db.file.Close()
	db.log.file.Close()
	db.log.index.Close()
}

// page returns the newest committed version of a page. A healthy database uses
// each page once, so refusing a second reading ends any cycle, and bounds the
// work by the size of the files.
func (db *database) page(number uint32) ([]byte, error) {
	if db.seen[number] {
		return nil, errDamaged
	}
	db.seen[number] = true
	file, offset := db.file, int64(number-1)*int64(db.pageSize)
	if frame, logged := db.log.lastFrame[number]; logged {
		file, offset = db.log.file, logHeaderSize+int64(frame)*int64(frameHeaderSize+db.pageSize)+frameHeaderSize
	}
	page := make([]byte, db.usable)
	if _, err := file.ReadAt(page, offset); err != nil {
		return nil, errDamaged
	}
	return page, nil
}

// writeAheadLog holds the commits that have not reached the main file yet. Its
// index says which frames are committed, so the log itself is never scanned.
type writeAheadLog struct {
	file, index *os.File
	header      indexHeader
	frames      int            // committed
	lastFrame   map[uint32]int // by page
}

func (l *writeAheadLog) open(path string) (err error) {
	if l.file, err = os.Open(path + "-wal"); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var logHeader [logHeaderSize]byte
	if _, err := l.file.ReadAt(logHeader[:], 0); errors.Is(err, io.EOF) {
		return nil
	}
	errNoIndex := errors.New("its write-ahead log has no valid index")
	if l.index, err = os.Open(path + "-shm"); err != nil {
		return errNoIndex
	}
	_, _ = l.index.ReadAt(l.header[:], 0) // a short read fails the next check
	l.frames = int(binary.NativeEndian.Uint32(l.header[16:]))
	if initialised := l.header[12] == 1; !initialised || l.frames > 0 && !bytes.Equal(l.header.salts(), logHeader[16:24]) {
		return errNoIndex
	}
	l.lastFrame = map[uint32]int{}
	for frame, offset := 0, indexStart; frame < l.frames; offset += indexBlockSize - offset%indexBlockSize {
		numbers := make([]byte, min(indexBlockSize/2-offset%indexBlockSize, (l.frames-frame)*4))
		if _, err := l.index.ReadAt(numbers, int64(offset)); err != nil {
			return errNoIndex
		}
		for number := range slices.Chunk(numbers, 4) {
			l.lastFrame[binary.NativeEndian.Uint32(number)] = frame
			frame++
		}
	}
	return nil
}

// changes reports what has happened since the log was opened. A commit only adds
// frames, so what was read still holds, unless the log has begun again or a
// checkpoint has copied newer frames into the main file.
func (l *writeAheadLog) changes() (committed, overwritten bool) {
	if l.index == nil {
		return false, false
	}
	var now [indexStart]byte
	_, _ = l.index.ReadAt(now[:], 0)
	header := indexHeader(now[:])
	copied := int(binary.NativeEndian.Uint32(now[indexCheckpoint:]))
	committed = header != l.header
	return committed, committed && (copied > l.frames || !bytes.Equal(header.salts(), l.header.salts()))
}

type indexHeader [indexHeaderSize]byte

// salts are the log's own. They change whenever it begins again.
func (h *indexHeader) salts() []byte { return h[32:40] }

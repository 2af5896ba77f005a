package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	fileHeaderSize = 100
	readLimit      = 8 << 20 // also ends the cycles of a damaged file

	logHeaderSize   = 32
	frameHeaderSize = 24
	indexHeaderSize = 48    // stored twice, followed by locks
	indexStart      = 136   // where the first block's page numbers begin
	indexBlockSize  = 32768 // half page numbers, half a hash table
)

type database struct {
	file             *os.File
	log              writeAheadLog
	pageSize, usable int
	read             int
}

func open(path string) (*database, error) {
	db := &database{}
	path, err := filepath.EvalSymlinks(path) // the log lies beside the real file
	if err != nil {
		return db, err
	}
	if db.file, err = os.Open(path); err != nil {
		return db, err
	}
	if err := db.log.open(path); err != nil {
		return db, err
	}
	header := make([]byte, fileHeaderSize)
	if n, _ := db.file.ReadAt(header, 0); n == 0 {
		return db, nil
	}
	if db.pageSize = int(binary.BigEndian.Uint16(header[16:])); db.pageSize == 1 {
		db.pageSize = 1 << 16
	}
	db.usable = db.pageSize - int(header[20])
	if !bytes.HasPrefix(header, []byte("SQLite format 3\x00")) || db.usable < 480 {
		return db, errDamaged
	}
	return db, nil
}

func (db *database) close() {
	db.file.Close()
	db.log.file.Close()
	db.log.index.Close()
}

// page returns the newest committed version of a page.
func (db *database) page(number uint32) ([]byte, error) {
	if db.read += db.pageSize; db.read > readLimit {
		return nil, errors.New("it is larger than 8 MiB, or damaged")
	}
	file, offset := db.file, int64(number-1)*int64(db.pageSize)
	if frame := db.log.lastFrameOf(number); frame >= 0 {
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
	header      [indexHeaderSize]byte
	pages       []byte // the page number of each committed frame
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
	initialised, frames := l.header[12] == 1, int(binary.NativeEndian.Uint32(l.header[16:]))
	if !initialised || frames > 0 && !bytes.Equal(l.header[32:40], logHeader[16:24]) { // the salts
		return errNoIndex
	}
	for offset := indexStart; len(l.pages)/4 < frames; offset += indexBlockSize - offset%indexBlockSize {
		numbers := make([]byte, min(indexBlockSize/2-offset%indexBlockSize, frames*4-len(l.pages)))
		if _, err := l.index.ReadAt(numbers, int64(offset)); err != nil {
			return errNoIndex
		}
		l.pages = append(l.pages, numbers...)
	}
	return nil
}

func (l *writeAheadLog) lastFrameOf(page uint32) int {
	frame := len(l.pages)/4 - 1
	for frame >= 0 && binary.NativeEndian.Uint32(l.pages[frame*4:]) != page {
		frame--
	}
	return frame
}

// moved reports whether there was a commit since the log was opened.
func (l *writeAheadLog) moved() bool {
	if l.index == nil {
		return false
	}
	var now [indexHeaderSize]byte
	_, _ = l.index.ReadAt(now[:], 0)
	return now != l.header
}

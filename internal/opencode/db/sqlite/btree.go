package sqlite

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
)

const (
	interiorPage = 5
	leafPage     = 13
	maxDepth     = 20
)

// walk visits the rows under a page of a table's tree, in order.
func (db *database) walk(number uint32, depth int, visit func(Row)) error {
	page, err := db.page(number)
	if err != nil {
		return err
	}
	header := &cursor{rest: page}
	if number == 1 {
		header.take(fileHeaderSize)
	}
	kind, _, cells, _ := header.uint(1), header.take(2), header.uint(2), header.take(3)
	if kind != leafPage && kind != interiorPage || depth > maxDepth {
		return errDamaged
	}
	var lastChild uint64
	if kind == interiorPage {
		lastChild = header.uint(4)
	}
	room := len(page) // Only cells that overlap can take more.
	for range cells {
		cell := &cursor{rest: page}
		cell.take(header.uint(2))
		before := len(cell.rest)
		switch {
		case header.short || cell.short || room < 0:
			return errDamaged
		case kind == interiorPage:
			err = db.walk(uint32(cell.uint(4)), depth+1, visit)
		default:
			err = db.row(cell, visit)
		}
		if err != nil {
			return err
		}
		room -= before - len(cell.rest)
	}
	if kind == interiorPage {
		return db.walk(uint32(lastChild), depth+1, visit)
	}
	return nil
}

// row visits a leaf's cell. A long one spills into a chain of pages.
func (db *database) row(cell *cursor, visit func(Row)) error {
	size, _ := cell.varint(), cell.varint()
	usable := uint64(db.usable)
	local := size
	if most := usable - 35; size > most {
		least := (usable-12)*32/255 - 23
		if local = least + (size-least)%(usable-4); local > most {
			local = least
		}
	}
	record := cell.take(local)
	for next := cell; uint64(len(record)) < size; {
		page, err := db.page(uint32(next.uint(4)))
		if err != nil {
			return err
		}
		next = &cursor{rest: page}
		record = append(record, page[4:][:min(usable-4, size-uint64(len(record)))]...)
	}
	row, ok := decode(record)
	if cell.short || !ok {
		return errDamaged
	}
	visit(row)
	return nil
}

func decode(record []byte) (row Row, ok bool) {
	values := &cursor{rest: record}
	types := &cursor{rest: values.take((&cursor{rest: record}).varint())}
	types.varint() // the header's size, which counts itself
	for len(types.rest) > 0 {
		var value any
		switch t := types.varint(); {
		case t == 0:
		case t <= 6:
			size := [...]uint64{1, 2, 3, 4, 6, 8}[t-1]
			value = int64(values.uint(size)<<(64-8*size)) >> (64 - 8*size)
		case t == 7:
			value = math.Float64frombits(values.uint(8))
		case t <= 9:
			value = int64(t - 8)
		case t%2 == 0:
			value = values.take((t - 12) / 2)
		default:
			value = string(values.take((t - 13) / 2))
		}
		row = append(row, value)
	}
	return row, !types.short && !values.short
}

// A cursor reads past its end as nothing, and remembers having done so.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	taken := c.rest[:n:n]
	c.rest = c.rest[n:]
	return taken
}

func (c *cursor) uint(size uint64) uint64 {
	var padded [8]byte
	copy(padded[8-size:], c.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (c *cursor) varint() (n uint64) {
	for range 8 {
		b := c.uint(1)
		if n = n<<7 | b&0x7f; b < 0x80 {
			return n
		}
	}
	return n<<8 | c.uint(1)
}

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

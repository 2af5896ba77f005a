package sqlite

import (
	"encoding/binary"
	"math"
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

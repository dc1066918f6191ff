package store

import (
	"encoding/binary"
	"hash/fnv"
)

// The layout of bbolt's file format 2, as far as it is needed here.
const (
	pageSize    = 4096
	pageHeader  = 16
	pageFlagsAt = 8
	leafFlag    = 2

	metaPages       = 2
	metaPageSizeAt  = 8
	metaPageCountAt = 40
	metaChecksumAt  = 56
)

// pages is the bytes of a bbolt file, for the checks that bbolt does not make.
type pages []byte

// checkMeta requires both meta pages to be whole. bbolt would fall back in silence on the older
// one, and a node that forgets its last save may vote twice. A crash cannot tear a meta page, whose
// content lies within one sector, so this refuses only real damage.
func (p pages) checkMeta() error {
	if len(p) < metaPages*pageSize {
		return damaged("its file is cut short")
	}
	for page := range metaPages {
		meta := p[page*pageSize+pageHeader:]
		sum := fnv.New64a()
		sum.Write(meta[:metaChecksumAt])
		if sum.Sum64() != binary.NativeEndian.Uint64(meta[metaChecksumAt:]) ||
			binary.NativeEndian.Uint32(meta[metaPageSizeAt:]) != pageSize {
			return damaged("a header fails its checksum")
		}
		if binary.NativeEndian.Uint64(meta[metaPageCountAt:]) > p.count() {
			return damaged("its file is cut short")
		}
	}
	return nil
}

// isLeaf holds for every page of a tree with one key. A page damaged into a branch could lead back
// to itself, and bbolt would follow it until the stack overflowed.
func (p pages) isLeaf(page uint64) bool {
	return page >= metaPages && page < p.count() &&
		binary.NativeEndian.Uint16(p[page*pageSize+pageFlagsAt:]) == leafFlag
}

func (p pages) count() uint64 { return uint64(len(p) / pageSize) }

package paths

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages speeds up a large table that is still untouched: with small pages, each step down a
// column misses the processor's cache of addresses.
func preferHugePages[T any](cells []T) {
	const hugePage = 2 << 20
	var one T
	if size := len(cells) * int(unsafe.Sizeof(one)); size >= hugePage {
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&cells[0])), size), unix.MADV_HUGEPAGE) // it is only advice
	}
}

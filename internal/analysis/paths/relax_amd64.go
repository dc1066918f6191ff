package paths

import "golang.org/x/sys/cpu"

// vectorised says that relaxNarrow is many times as fast as relaxRow.
var vectorised = cpu.X86.HasAVX2

func relaxNarrow(row, toPivots *[side]uint32, fromPivots *tile[uint32], most uint32) uint32 {
	if vectorised {
		return relaxAVX2(row, toPivots, fromPivots, most)
	}
	return relaxRow(row, toPivots, fromPivots, most)
}

// relaxAVX2 is relaxRow in assembly, since the compiler does not vectorise.
//
//go:noescape
func relaxAVX2(row, toPivots *[side]uint32, fromPivots *tile[uint32], most uint32) uint32

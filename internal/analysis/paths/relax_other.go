//go:build !amd64

package paths

const vectorised = false

func relaxNarrow(row, toPivots *[side]uint32, fromPivots *tile[uint32], most uint32) uint32 {
	return relaxRow(row, toPivots, fromPivots, most)
}

//go:build !amd64

package paths

const vectorised = false

func relaxNarrow(row, toPivots *[side]uint32, fromPivots *[side][side]uint32) {
	relaxRow(row, toPivots, fromPivots)
}

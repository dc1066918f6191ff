package paths

// reach is a site, and a delay to it.
type reach struct {
	site  int
	delay int64
}

// heap yields the nearest site first. The standard library's would allocate for each one.
type heap []reach

func (h *heap) push(r reach) {
	*h = append(*h, r)
	h.rise(len(*h)-1, r)
}

// pop sinks the hole at the top to a leaf and fills it with the last entry, which seldom has far to rise.
func (h *heap) pop() reach {
	all, last := *h, len(*h)-1
	top, hole := all[0], 0
	for child := 1; child < last; child = 2*hole + 1 {
		child += int(uint64(all[child+1].delay-all[child].delay) >> 63)
		all[hole], hole = all[child], child
	}
	all.rise(hole, all[last])
	*h = all[:last]
	return top
}

func (h *heap) rise(hole int, r reach) {
	all := *h
	for hole > 0 && r.delay < all[(hole-1)/2].delay {
		all[hole], hole = all[(hole-1)/2], (hole-1)/2
	}
	all[hole] = r
}

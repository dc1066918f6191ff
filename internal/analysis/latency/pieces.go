package latency

import (
	"cmp"
	"fmt"
	"slices"
)

// SplitError reports a network in which some sites have no path to the others.
type SplitError struct {
	// Pieces is as [Network.Pieces] returns it.
	Pieces [][]string
}

func (e *SplitError) Error() string {
	first := make([]string, min(len(e.Pieces), mostListed))
	for i := range first {
		first[i] = "{" + abridge(e.Pieces[i]) + "}"
	}
	return fmt.Sprintf("the network is in %d pieces with no path between them: %s; measure a pair that joins them, or keep to one piece",
		len(e.Pieces), ListFirst(first, len(e.Pieces)))
}

// Pieces returns the groups of sites that paths join, the largest first and each in natural order.
// A connected network has one.
func (n *Network) Pieces() [][]string { return n.named(n.pieces()) }

// pieces joins sites row by row, since reading a large table by column is slow, and stops once all are one.
func (n *Network) pieces() [][]int {
	pieceOf, members := make([]int, n.Len()), make([][]int, n.Len())
	for site := range pieceOf {
		pieceOf[site], members[site] = site, []int{site}
	}
	for from := 0; from < n.Len() && len(members[pieceOf[0]]) < n.Len(); from++ {
		for to := range n.rows[from].All() {
			if pieceOf[from] == pieceOf[to] {
				continue
			}
			large, small := pieceOf[from], pieceOf[to]
			if len(members[large]) < len(members[small]) {
				large, small = small, large
			}
			for _, site := range members[small] {
				pieceOf[site] = large
			}
			members[large], members[small] = append(members[large], members[small]...), nil
		}
	}
	return slices.DeleteFunc(members, func(piece []int) bool { return piece == nil })
}

func (n *Network) named(pieces [][]int) [][]string {
	named := make([][]string, len(pieces))
	for i, piece := range pieces {
		for _, site := range piece {
			named[i] = append(named[i], n.names[site])
		}
		slices.SortFunc(named[i], CompareNames)
	}
	slices.SortFunc(named, func(a, b []string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), CompareNames(a[0], b[0]))
	})
	return named
}

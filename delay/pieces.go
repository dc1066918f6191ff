package delay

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
		len(e.Pieces), listFirst(first, len(e.Pieces)))
}

// Pieces returns the groups of sites that paths join, the largest first and each in natural order.
// A connected network has one.
func (n *Network) Pieces() [][]string {
	var pieces [][]string
	unreached := make([]int, n.Len())
	for site := range unreached {
		unreached[site] = site
	}
	for len(unreached) > 0 {
		reached := []int{unreached[0]}
		unreached = unreached[1:]
		var piece []string
		for next := 0; next < len(reached); next++ {
			piece = append(piece, n.names[reached[next]])
			unreached = slices.DeleteFunc(unreached, func(site int) bool {
				_, linked := n.Figure(reached[next], site)
				if linked {
					reached = append(reached, site)
				}
				return linked
			})
		}
		slices.SortFunc(piece, CompareNames)
		pieces = append(pieces, piece)
	}
	slices.SortFunc(pieces, func(a, b []string) int {
		return cmp.Or(cmp.Compare(len(b), len(a)), CompareNames(a[0], b[0]))
	})
	return pieces
}

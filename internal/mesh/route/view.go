package route

import (
	"slices"
	"time"
)

// View is the network as one node knows it. It never changes once made, and must not be written to.
type View struct {
	// Names holds this node and its peers, sorted. Every other field is indexed like it.
	Names []string
	Self  int
	// RTT[i][j] is i's smoothed round trip on the direct link to j. It is 0 if the link is dead in
	// either direction or not yet measured, or if i is out of reach.
	RTT [][]time.Duration
	// Notes holds each node's latest note, or nil. A note outlives its author's reachability.
	Notes [][]byte
	// Reachable tells which nodes are joined to Self by working links.
	Reachable []bool

	firstHops [MaxNodes]uint8 // from Self towards each node; the node itself if there is no path
	ownPaths  pathTree        // from Self, kept because a node asks for its path to every other
}

func newView(nodes []*node, self int) *View {
	n := len(nodes)
	v := &View{
		Names: make([]string, n), Self: self, RTT: make([][]time.Duration, n),
		Notes: make([][]byte, n), Reachable: make([]bool, n),
	}
	cells := make([]time.Duration, n*n)
	for i, author := range nodes {
		v.Names[i], v.Notes[i], v.RTT[i] = author.name, author.row.note, cells[i*n:(i+1)*n:(i+1)*n]
		for j, rtt := range author.row.rtt {
			if nodes[j].row.rtt[i] > 0 { // either end's word is enough to call a link dead
				v.RTT[i][j] = rtt
			}
		}
	}
	v.ownPaths = v.pathsFrom(self)
	paths := &v.ownPaths
	for i := range nodes {
		hop := i
		if v.Reachable[i] = paths.reached.has(i); !v.Reachable[i] {
			clear(v.RTT[i]) // nobody is left to say that these links have died
		}
		for v.Reachable[i] && hop != self && int(paths.previous[hop]) != self {
			hop = int(paths.previous[hop])
		}
		v.firstHops[i] = uint8(hop)
	}
	return v
}

// Path returns the nodes on the shortest working path, both ends included, and its round trip.
// Like real traffic, it takes the direct link whenever that works.
func (v *View) Path(from, to int) (hops []int, rtt time.Duration, ok bool) {
	if from == to {
		return []int{from}, 0, true
	}
	if direct := v.RTT[from][to]; direct > 0 {
		return []int{from, to}, direct, true
	}
	paths := v.ownPaths
	if from != v.Self || paths.reached == 0 { // a view that was not made by a router has none
		paths = v.pathsFrom(from)
	}
	if !paths.reached.has(to) {
		return nil, 0, false
	}
	for at := to; at != from; at = int(paths.previous[at]) {
		hops = append(hops, at)
	}
	hops = append(hops, from)
	slices.Reverse(hops)
	return hops, paths.rtt[to], true
}

// pathTree holds the shortest paths from one node.
type pathTree struct {
	reached  nodeSet
	previous [MaxNodes]uint8
	rtt      [MaxNodes]time.Duration
}

// pathsFrom is Dijkstra's algorithm.
func (v *View) pathsFrom(from int) (paths pathTree) {
	for frontier := only(from); frontier != 0; {
		nearest := frontier.first()
		for i := range frontier.all() {
			if paths.rtt[i] < paths.rtt[nearest] {
				nearest = i
			}
		}
		frontier &^= only(nearest)
		paths.reached |= only(nearest)
		for i, link := range v.RTT[nearest] {
			rtt := paths.rtt[nearest] + link
			if link > 0 && !paths.reached.has(i) && (!frontier.has(i) || rtt < paths.rtt[i]) {
				frontier |= only(i)
				paths.rtt[i], paths.previous[i] = rtt, uint8(nearest)
			}
		}
	}
	return paths
}

// nextAfter returns the nodes that come straight after via on the shortest paths from a node.
func (v *View) nextAfter(from, via int) (next nodeSet) {
	paths := v.pathsFrom(from)
	for i := range (paths.reached &^ only(from)).all() {
		if int(paths.previous[i]) == via {
			next |= only(i)
		}
	}
	return next
}

package caucus

import "github.com/caucus/caucus/internal/election"

// Followed lists the elections for which a node keeps any state.
func Followed(n *Node) (names []string) {
	for name := range n.elections.Range {
		names = append(names, name.(string))
	}
	return names
}

// HoldBackend keeps the backend's lock until release is closed, as a goroutine that waits for a
// processor would.
func HoldBackend(n *Node, held chan<- struct{}, release <-chan struct{}) {
	n.backend.Inspect(func(election.Snapshot) {
		close(held)
		<-release
	})
}

// Package ring is the All-the-Way leader election on a one-way ring.
//
// Every node sends its ID to the next, forwards every other ID, and keeps the least. It ends by
// counting. [Node] is that algorithm with no I/O, and [Simulate] runs a ring of them. To run it
// among real processes, see ElectOnce in package caucus.
package ring

import (
	"errors"
	"fmt"
)

// ID tells a node from all others on its ring. The least one wins.
type ID uint64

// Counter is the way in which a node learns that it has seen every ID.
type Counter string

const (
	// NodeCounter counts on the node, which is done after as many messages as the ring has nodes.
	NodeCounter Counter = "node"
	// MessageCounter counts on the message. A node's own returns carrying the size of the ring,
	// and the node is done once it has seen that many IDs.
	MessageCounter Counter = "message"
)

// ParseCounter returns the counter of that name.
func ParseCounter(name string) (Counter, error) {
	if counter := Counter(name); counter == NodeCounter || counter == MessageCounter {
		return counter, nil
	}
	return "", fmt.Errorf("unknown counter %q; use node or message", name)
}

// ErrWrongSize means that a count contradicts the size that a node was given.
var ErrWrongSize = errors.New("the count contradicts the ring's configured size")

// Message carries one ID around the ring.
type Message struct {
	ID ID
	// Count is how many nodes have sent the message, its first included. Under [NodeCounter] it is 0.
	Count uint32
}

// Node is one node's part in the election. Its caller carries each message that it returns to the
// next node, exactly once, in any order and after any delay.
type Node struct {
	id, least  ID
	size, seen uint32
	step       uint32 // what the node adds to a message's count
	awake      bool
	// returned tells that the node's own ID is back. Ending also waits for this, so that a ring
	// larger than configured never lets a node end on the count of other IDs alone.
	returned bool
}

// NewNode returns a sleeping node on a ring of size nodes.
func NewNode(id ID, size int, counter Counter) Node {
	node := Node{id: id, least: id, size: uint32(size)}
	if counter == MessageCounter {
		node.step = 1
	}
	return node
}

// Wake returns the node's own message, and reports whether the node was asleep and must send it.
// Call it to start an election, and before every [Node.Receive], since any message wakes a node.
func (n *Node) Wake() (own Message, send bool) {
	if n.awake {
		return Message{}, false
	}
	n.awake = true
	return Message{ID: n.id, Count: n.step}, true
}

// Receive takes a message from the previous node, and reports whether to forward the one it returns.
func (n *Node) Receive(m Message) (next Message, forward bool, err error) {
	n.seen++
	if m.ID == n.id {
		n.returned = true
		if m.Count != n.step*n.size {
			err = ErrWrongSize
		}
	} else {
		n.least = min(n.least, m.ID)
		m.Count += n.step
		forward = true
	}
	if n.seen > n.size {
		err = ErrWrongSize
	}
	return m, forward, err
}

// Least returns the least ID seen so far, which is the leader once the node is done.
func (n *Node) Least() ID { return n.least }

// Done reports whether the node has seen every ID.
func (n *Node) Done() bool { return n.returned && n.seen == n.size }

package caucus

import (
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/mesh"
)

const (
	builtinKind = "raft"

	// meetTime is how long a running peer may take to dial a node that has just started.
	meetTime = 2500 * time.Millisecond
	// Two nodes whose ages differ by less than this cannot tell which came first.
	ageMargin = time.Second
)

// rivals keeps peers that use different engines from each having a leader. Every handshake carries the
// node's engine and its age, and of two that differ, the newcomer fails.
type rivals struct {
	node    *Node
	kind    string
	started time.Time

	// cleared is closed once the node may stand. An engine's server would give it the lease at once,
	// so with one it first listens for its peers.
	cleared chan struct{}
	clear   func()

	mu    sync.Mutex
	unmet map[string]bool
}

func newRivals(n *Node, kind string) *rivals {
	r := &rivals{node: n, kind: kind, started: time.Now(), cleared: make(chan struct{}), unmet: map[string]bool{}}
	r.clear = sync.OnceFunc(func() { close(r.cleared) })
	for name := range n.config.Peers {
		if name != n.config.Name && kind != builtinKind {
			r.unmet[name] = true
		}
	}
	if len(r.unmet) == 0 {
		r.clear()
	} else {
		time.AfterFunc(meetTime, r.clear)
	}
	return r
}

// introduce wraps a backend's introduction: the age in nanoseconds, then the length of the kind, the
// kind and the rest. A node that can lead no more is nobody's rival, and gives an age of zero.
func (r *rivals) introduce(rest []byte) []byte {
	var age time.Duration
	if r.node.Err() == nil {
		age = time.Since(r.started) + 1
	}
	wrapped := append(binary.BigEndian.AppendUint64(nil, uint64(age)), byte(len(r.kind)))
	return append(append(wrapped, r.kind...), rest...)
}

// meet unwraps an introduction, and reports whether it comes from a node with the same engine.
func (r *rivals) meet(name string, wrapped []byte) (rest []byte, same bool) {
	const header = 9
	if len(wrapped) < header || len(wrapped) < header+int(wrapped[header-1]) {
		return nil, false
	}
	end := header + int(wrapped[header-1])
	age, kind := time.Duration(binary.BigEndian.Uint64(wrapped)), string(wrapped[header:end])
	switch {
	case mesh.IsClient(name) || age == 0 || kind == r.kind:
	case len(r.node.config.Join) > 0:
		r.node.cancel(fmt.Errorf("%s uses the engine %.40q, and so takes no clients; give this node that engine instead", name, kind))
	case age > time.Since(r.started)-ageMargin:
		r.node.cancel(fmt.Errorf("%s is running with the engine %.40q and this node has %q, so both could lead; "+
			"to change engines, stop every node first", name, kind, r.kind))
	default:
		r.node.logger.Warn("a peer has started with another engine, and will not stand", "peer", name, "engine", kind)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A peer that has been listening for long enough would have found any rival itself.
	if delete(r.unmet, name); len(r.unmet) == 0 || kind == r.kind && age > meetTime {
		r.clear()
	}
	return wrapped[end:], kind == r.kind
}

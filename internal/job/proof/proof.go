// Package proof connects a process's nodes to the guard that can prove its crash.
//
// The process draws a random value, and each of its sessions registers the value's hash. The guard
// reveals the value to the members once the process and all its work are gone, so that successors
// need not wait for the lease. One value serves every node of the process, in whichever cluster,
// since they all die together.
package proof

import (
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/caucus/caucus/internal/clock"
)

// Guard is one node's view of the process's guard. Its methods are safe for concurrent use, and
// never wait for the guard.
type Guard interface {
	// Hash returns the SHA-256 of the value that proves the crash.
	Hash() [32]byte
	// SetMembers replaces the addresses that the proof goes to. A node that closes sets none.
	SetMembers([]netip.AddrPort)
	// Reserve holds the proof back until the given time. The guard sees it before Reserve returns.
	Reserve(until clock.Time)
}

var process struct {
	sync.Mutex
	guard   Guard
	members map[*view][]netip.AddrPort
}

// Install makes guard the process's guard, for the nodes that start from now on.
func Install(guard Guard) {
	process.Lock()
	defer process.Unlock()
	process.guard, process.members = guard, map[*view][]netip.AddrPort{}
}

// Current returns a new view of the process's guard, or nil if it has none. Each node calls it once
// and keeps the result, because the proof goes to the members of all views together.
func Current() Guard {
	process.Lock()
	defer process.Unlock()
	if process.guard == nil {
		return nil
	}
	return &view{process.guard}
}

type view struct{ Guard }

func (v *view) SetMembers(members []netip.AddrPort) {
	process.Lock()
	defer process.Unlock()
	if v.Guard != process.guard || slices.Equal(members, process.members[v]) {
		return
	}
	process.members[v] = slices.Clone(members)
	if len(members) == 0 {
		delete(process.members, v)
	}
	all := slices.Concat(slices.Collect(maps.Values(process.members))...)
	slices.SortFunc(all, netip.AddrPort.Compare)
	v.Guard.SetMembers(slices.Compact(all))
}

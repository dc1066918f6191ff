package guard

import (
	"net/netip"
	"sync/atomic"
	"syscall"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/job/cpu"
)

// maxPlans is how many plans can run at once. It is above the limit on shards.
const maxPlans = 1 << 17

// shared is the memory that the caller writes and the guard reads. A renewal is one store there,
// which cannot block and wakes nobody.
type shared struct {
	reserved  instant
	deadlines [maxPlans]instant // by slot
}

type instant struct{ atomic.Int64 }

func (i *instant) get() clock.Time { return clock.Time(i.Load()) }

// raise never lowers the instant: time that has been granted stays granted.
func (i *instant) raise(to clock.Time) {
	for old := i.Load(); old < int64(to); old = i.Load() {
		i.CompareAndSwap(old, int64(to))
	}
}

type orderKind int

const (
	orderHello  orderKind = iota // the first order, which the guard answers when it is ready
	orderStart                   // run Plan under the deadline in Slot
	orderStop                    // ask the plan in Slot to stop
	orderCut                     // the deadline in Slot has been brought forward
	orderSignal                  // pass Signal to every plan's work
	orderProve                   // send Value to Members if the caller dies
)

// order goes to the guard.
type order struct {
	Kind orderKind

	Commands bool // whether any plan will follow
	Class    cpu.Class

	Slot int
	Plan *Plan
	// LossOnly finishes a plan that an earlier guard began.
	LossOnly bool

	Signal syscall.Signal

	Value   [32]byte
	Members []netip.AddrPort
}

// report comes from the guard: one when it is ready, one as each plan's Gain or Work starts, and
// one with the Result when nothing is left of a plan's trees.
type report struct {
	Slot   int
	Target int // of the tree that started
	Ended  bool
	Result Result
	// Problem is why the guard could not get ready.
	Problem string
}

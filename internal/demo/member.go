package demo

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh"
)

// windDown is how long the work takes to stop, if its lease allows. It is more than the notice
// that a leader gets, so one that is cut off acts until the last instant.
const windDown = 100 * time.Millisecond

// fate is what has become of one run of a node.
type fate = int32

const (
	alive     fate = iota
	crashed        // its process died, and its guard lives to prove that
	unplugged      // its whole host is gone, so the others hear only silence
)

// member is one run of a node, from its start to its death.
type member struct {
	node    *caucus.Node
	guard   *guard
	unplug  func() error
	fate    atomic.Int32
	leading sync.WaitGroup // its calls of Lead

	closed   chan struct{} // once it has been killed, and has let go of its disk
	closeErr error
}

func (m *member) killed() bool { return m.fate.Load() != alive }

// stand makes the node a candidate for as long as it runs. Its work never fails or resigns.
func (m *member) stand(election string, shards int, terms *recorder) {
	m.leading.Go(func() {
		_ = m.node.Shards(election, shards).Lead(context.Background(), func(ctx context.Context, term *caucus.Term) error {
			m.work(ctx, term, terms)
			return nil
		})
	})
}

// work is what a leader does: it keeps recording until when it claims to lead.
func (m *member) work(ctx context.Context, term *caucus.Term, terms *recorder) {
	entry := terms.begin(m.node.Name(), term)
	var deadline time.Time
	for {
		renewed, now := term.Renewed(), time.Now()
		if left := term.Remaining(); left > 0 {
			deadline = now.Add(left)
			terms.claim(entry, deadline)
		}
		if ctx.Err() != nil {
			break
		}
		select {
		case <-renewed:
		case <-ctx.Done():
		}
	}
	switch m.fate.Load() {
	case alive:
		if stop := time.Now().Add(windDown); stop.Before(deadline) {
			deadline = stop
		}
		terms.claim(entry, deadline)
		time.Sleep(time.Until(deadline))
	case crashed:
		terms.claim(entry, time.Now())
	case unplugged:
		// Nobody can tell this leader from a paused one, so its claim stands to the end of its lease.
	}
	terms.end(entry)
}

// guard stands in for the process that watches a real node, and proves its crash to the members.
type guard struct {
	value [32]byte

	mu      sync.Mutex
	members []netip.AddrPort
}

func newGuard() *guard {
	g := &guard{}
	rand.Read(g.value[:])
	return g
}

func (g *guard) Hash() [32]byte { return sha256.Sum256(g.value[:]) }

// SetMembers ignores the empty list of a node that closes, because a node that crashes would not send it.
func (g *guard) SetMembers(members []netip.AddrPort) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(members) > 0 {
		g.members = slices.Clone(members)
	}
}

// Reserve needs to keep nothing: the proof follows the return of Lead, which waits out every reservation.
func (*guard) Reserve(clock.Time) {}

// prove must not be called until the node's work is gone.
func (g *guard) prove(conn net.PacketConn) {
	defer conn.Close()
	g.mu.Lock()
	defer g.mu.Unlock()
	_ = mesh.SendCrashProofOver(conn, g.members, g.value) // without the proof, the members wait for the lease
}

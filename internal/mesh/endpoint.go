package mesh

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/clock/alarm"
)

// endpoint is what a member and a client have in common: a socket, keys for each peer, the dials
// that make those keys, and one alarm.
type endpoint struct {
	settings
	role     role
	identity *identity
	process  uint64

	ctx               context.Context
	cancel            context.CancelFunc
	workers           sync.WaitGroup
	closing           func() error
	changed, troubled signal
	turns             turns

	// These are the bypass's.
	lines      atomic.Pointer[lines]
	takeAnswer atomic.Pointer[func(answer []byte)]

	// inbound is held from the opening of a packet until its message has been handed over.
	inbound   sync.Mutex
	delivered delivery

	mu       sync.Mutex
	now      clock.Time       // when mu was last taken for a change
	socket   *socket          // nil while a member waits for its own address
	peers    map[string]*peer // the members
	sessions map[sessionID]*session
	troubles map[string]error // those that are no peer's
	sealed   [maxDatagram]byte

	alarm   *alarm.Alarm // nil until Run
	armedAt clock.Time
	tendAt  clock.Time // when periodic work is next due
}

// settings holds what Config and ClientConfig share.
type settings struct {
	cluster, name string
	clock         clock.Source
	logger        *slog.Logger
	onReceive     func(from string, payload []byte)
	onChange      func()
	introduce     func() []byte
	meet          func(name string, introduction []byte)
}

// role is where a member and a client differ. All but notice and approach are called with the lock held.
type role interface {
	// start begins the role's own goroutines.
	start()
	// notice takes a packet that is neither sealed nor part of a handshake. Anyone may have sent it.
	notice(packet []byte)
	// approach waits for leave to dial the targets, which addr stands for. Call done after the dial.
	approach(ctx context.Context, addr string, targets []netip.AddrPort) (done func(), _ error)
	// hear takes the content of a sealed packet.
	hear(now, arrived clock.Time, from *peer, content []byte)
	// greet says that the way to a peer has just opened.
	greet(now clock.Time, to *peer)
	// silent reports whether a peer that has keys seems to be gone.
	silent(now clock.Time, p *peer) bool
	// advance follows every change, and returns when tend is next due.
	advance(now clock.Time) clock.Time
	// tend does the role's periodic work.
	tend(now clock.Time)
}

func (e *endpoint) init(r role, s settings, id *identity) {
	e.settings, e.role, e.identity, e.process = s.withDefaults(), r, id, rand.Uint64()
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.closing = sync.OnceValue(e.close)
	e.changed, e.troubled, e.turns = make(signal, 1), make(signal, 1), newTurns()
	e.peers, e.sessions, e.troubles = map[string]*peer{}, map[sessionID]*session{}, map[string]error{}
	e.armedAt = clock.Never
}

// Run starts the work in the background, and returns.
func (e *endpoint) Run() {
	e.update(func(now clock.Time) {
		if e.alarm != nil {
			return
		}
		e.alarm, e.tendAt = alarm.New(alarm.Calls{Ring: e.ring, Poll: e.poll}), now
		e.workers.Go(e.announceChanges)
		e.workers.Go(e.logTroubles)
		e.role.start()
	})
}

// Close frees the port, and waits for every goroutine and callback to end.
func (e *endpoint) Close() error { return e.closing() }

func (e *endpoint) close() error {
	e.mu.Lock()
	e.cancel()
	if e.alarm != nil {
		e.alarm.Close()
	}
	e.mu.Unlock()
	e.workers.Wait() // with the socket still open, so that they can hang up
	if e.socket == nil {
		return nil
	}
	return e.socket.close()
}

// update changes the state under the lock, then does whatever that made due. After Close it does nothing.
func (e *endpoint) update(change func(now clock.Time)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx.Err() != nil {
		return
	}
	e.now = e.clock()
	change(e.now)
	e.tendAt = min(e.tendAt, e.role.advance(e.now))
	e.arm()
}

func (e *endpoint) announceChanges() {
	for e.changed.wait(e.ctx) {
		e.onChange()
	}
}

func (e *endpoint) arm() {
	if e.alarm != nil && e.tendAt != e.armedAt {
		e.armedAt = e.tendAt
		e.alarm.Set(max(e.tendAt, e.now).Sub(e.now))
	}
}

// poll reads the socket while the program is too busy for the reader to run.
func (e *endpoint) poll() {
	var s *socket
	e.update(func(clock.Time) {
		if s = e.socket; s != nil {
			e.workers.Add(1)
		}
	})
	if s != nil {
		defer e.workers.Done()
		s.poll(e.receive)
	}
}

func (e *endpoint) ring() {
	e.update(func(now clock.Time) {
		e.armedAt = clock.Never
		if now < e.tendAt {
			return
		}
		e.tendAt = clock.Never
		for _, p := range e.peers {
			e.tidy(now, p)
			e.dialIfNeeded(now, p)
		}
		e.role.tend(now)
		e.noteLines()
	})
}

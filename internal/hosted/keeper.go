package hosted

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

// lingerFor bounds how long Close waits for a release to reach the server.
const lingerFor = 2 * time.Second

// Keeper is one node's side of the protocol. Every decision is made under one lock, which no
// request holds, so a term ends on time however long the server takes.
type Keeper struct {
	setup    tenure.Setup
	store    Store
	identity string        // of this process; two that share a name never share a term
	length   time.Duration // of this node's own leases

	ctx      context.Context // of every request; it ends at Close
	cancel   context.CancelFunc
	requests sync.WaitGroup

	mu        sync.Mutex
	now       clock.Time // of the step under way
	wake      clock.Time // the next instant at which there is something to do
	timer     *time.Timer
	published tenure.State
	closed    bool

	seat      tenure.Seat
	sight     sight
	holding   holding
	contact   contact
	placement placement
}

// Open checks that the server can be used, and reads the record. It publishes nothing until the
// first call of the keeper.
func Open(ctx context.Context, engine Engine, setup tenure.Setup) (tenure.Keeper, error) {
	store, err := engine.open(setup.Cluster)
	if err != nil {
		return nil, err
	}
	first, err := firstRead(ctx, store, !setup.Profile.Witness)
	if err != nil {
		store.Close()
		return nil, fmt.Errorf("%v: %w", store, err)
	}
	k := &Keeper{
		setup: setup, store: store, length: store.Length(setup.Lease), now: setup.Clock(),
		identity: setup.Name + "_" + strings.ToLower(rand.Text()[:13]),
	}
	k.ctx, k.cancel = context.WithCancel(context.WithoutCancel(ctx))
	k.seat = tenure.Seat{Grace: setup.Grace, Notice: tenure.Notice(k.length)}
	k.seat.Offer(k.now, setup.Profile)
	k.sight.begin(k.now, first, k.length)
	k.contact.heardAt = k.now
	k.placement.measuredAt = k.now.Add(place.AwaitStragglers)
	k.timer = time.AfterFunc(time.Duration(clock.Never), k.Observe)
	setup.Logger.Info("using an engine", "record", store.String(), "lease", k.length)
	return k, nil
}

// drive applies one event, then does whatever has become due.
func (k *Keeper) drive(event func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.closed {
		return
	}
	k.now, k.wake = k.setup.Clock(), clock.Never
	k.seat.Advance(k.now)
	k.readNotes()
	event()
	k.steer()
	k.write()
	k.keepInTouch()
	k.announce()
	if state := (tenure.State{Leader: k.leader(), Hold: k.seat.Hold()}); state != k.published {
		k.published = state
		k.setup.Publish(state)
	}
	k.timer.Reset(min(k.wake, k.seat.Wake(k.now)).Sub(k.setup.Clock()))
}

// due reports whether an instant has come, and if not, arranges a step for then.
func (k *Keeper) due(at clock.Time) bool {
	if k.now < at {
		k.wake = min(k.wake, at)
	}
	return k.now >= at
}

// leader is news for watchers. It licenses nothing.
func (k *Keeper) leader() tenure.Leader {
	s := &k.sight
	switch {
	case !s.Held() || !s.changed || k.due(s.freeAt):
		return tenure.Leader{}
	case k.mine() && (!k.holds() || k.now >= k.seat.Hold().Deadline):
		return tenure.Leader{}
	}
	return s.term
}

// Receive implements tenure.Keeper. Members tell each other nothing but their notes.
func (k *Keeper) Receive(string, []byte) {}

// Observe implements tenure.Keeper.
func (k *Keeper) Observe() { k.drive(func() {}) }

// Offer implements tenure.Keeper.
func (k *Keeper) Offer(profile place.Profile) { k.drive(func() { k.seat.Offer(k.now, profile) }) }

// Finish implements tenure.Keeper.
func (k *Keeper) Finish(token uint64) {
	k.drive(func() {
		if cause, finished := k.seat.Finish(token); finished {
			k.holding.ended, k.holding.retryAt = cause, 0
		}
	})
}

// Close implements tenure.Keeper.
func (k *Keeper) Close() error {
	for until := time.Now().Add(lingerFor); k.lingering() && time.Now().Before(until); {
		time.Sleep(5 * time.Millisecond)
	}
	k.mu.Lock()
	k.closed = true
	k.timer.Stop()
	k.mu.Unlock()
	k.cancel()
	k.requests.Wait()
	k.store.Close()
	return nil
}

// lingering reports whether leaving now would make a successor wait for nothing.
func (k *Keeper) lingering() (lingering bool) {
	k.drive(func() { lingering = !k.seat.Occupied() && (k.mine() || k.holding.claims > 0) })
	return lingering
}

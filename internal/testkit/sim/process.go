package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/lease"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

// epoch is the wall clock at the start of every world.
var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// process is one run of a member: a router and a lease machine, joined as a node joins them.
type process struct {
	host    *Host
	router  *route.Router
	machine *lease.Machine

	started time.Duration
	origin  clock.Time
	rate    float64
	lease   time.Duration
	peers   int // how many it lists

	inbox   []delivery
	version uint64        // of the view that the machine last saw
	timerAt time.Duration // of the earliest pending timer; 0 if there is none

	dead, paused bool
	resumed      time.Duration
	backlog      []func(clock.Time)

	term *Term // whose work runs
}

type delivery struct {
	from    string
	payload []byte
}

func startProcess(h *Host) *process {
	w := h.world
	p := &process{host: h, started: w.Now, origin: clock.Time(time.Minute + w.upTo(time.Hour)), rate: h.Rate}
	if h.Disk.id == 0 {
		h.Disk.id = w.random.Uint64()>>1 | 1
	}
	peers := map[string]string{h.Name: h.Name}
	for _, name := range w.Listed {
		peers[name] = name
	}
	if p.rate != 1 {
		w.Seen["clock drift"]++
	}
	p.lease, p.peers = cmp.Or(h.Lease, w.Lease), len(peers)
	p.router = route.New(h.Name, w.random.Uint64(), p)
	var err error
	p.machine, err = lease.New(p.now(), lease.Config{
		Name: h.Name, ID: h.Disk.id, Peers: peers, Lease: p.lease, Grace: w.Grace, Profile: h.profile,
		Seed: w.random.Uint64(), WallClock: func() time.Time { return epoch.Add(w.Now) }, Logger: w.logger(h),
	}, h.Disk.state, p)
	if err != nil {
		panic(h.Name + " cannot read what it stored: " + err.Error())
	}
	return p
}

func (p *process) now() clock.Time {
	return p.origin.Add(time.Duration(float64(p.host.world.Now-p.started) * p.rate))
}

// trueTime returns when the process's clock reaches an instant.
func (p *process) trueTime(at clock.Time) time.Duration {
	return p.started + time.Duration(math.Ceil(float64(at.Sub(p.origin))/p.rate))
}

// do runs a step in the process, or keeps it for when the process resumes.
func (p *process) do(step func(now clock.Time)) {
	switch {
	case p.dead:
	case p.paused:
		p.backlog = append(p.backlog, step)
	default:
		step(p.now())
		p.settle()
	}
}

func (p *process) resume() {
	backlog := p.backlog
	p.paused, p.backlog, p.resumed = false, nil, p.host.world.Now
	for _, step := range backlog {
		p.do(step)
	}
}

func (p *process) ring(at time.Duration) {
	if at == p.timerAt {
		p.timerAt = 0
		p.do(func(clock.Time) {})
	}
}

// settle does all that is due in the process, checks the promises, and sets its timer.
func (p *process) settle() {
	now := p.now()
	next := p.router.Tick(now)
	for _, delivered := range p.inbox {
		p.machine.Receive(now, delivered.from, delivered.payload)
		p.watchTerm()
	}
	p.inbox = p.inbox[:0]
	if p.machine.Wake() <= now || p.version != p.router.Version() {
		p.version = p.router.Version()
		p.machine.Tick(now)
	}
	p.watchTerm()
	next = min(next, p.router.Tick(now), p.machine.Wake())
	if next == clock.Never {
		return
	}
	w := p.host.world
	if at := max(p.trueTime(next), w.Now) + time.Microsecond; p.timerAt == 0 || at < p.timerAt {
		p.timerAt = at
		w.post(at - w.Now).timer = p
	}
}

// watchTerm plays the work's part: it begins with a term, and stops when told to.
func (p *process) watchTerm() {
	w, state := p.host.world, p.machine.State()
	if state.Hold.Token == 0 {
		return
	}
	if p.term == nil {
		p.term = w.beginTerm(p.host, state.Hold.Token, state.Leader.Cause)
	}
	term := p.term
	w.extendTerm(term, p.trueTime(state.Hold.Deadline))
	if left := state.Hold.Deadline.Sub(p.now()); term.Told == 0 && left < p.lease/6 && p.resumed != w.Now {
		w.fail("notice: %s has %v left, and had not been told to stop", p.host.Name, left)
	}
	if state.Hold.Ending != tenure.NoCause && term.Told == 0 {
		w.tracef("%s is told to stop: %v", p.host.Name, state.Hold.Ending)
		term.Told = w.Now
		w.After(p.host.StopTime, func() { p.finish(term) })
	}
}

func (p *process) finish(term *Term) {
	p.do(func(now clock.Time) {
		if p.term == term {
			p.host.world.tracef("%s's work returns", p.host.Name)
			p.term, term.End = nil, min(term.End, p.host.world.Now)
			p.machine.Finish(now, term.Token)
		}
	})
}

// The rest is what the router and the machine ask of their host.

func (p *process) Transmit(neighbour string, packet []byte) {
	w := p.host.world
	w.transmit(p.host, w.Host(neighbour), packet)
}

func (p *process) Deliver(from string, payload []byte) {
	p.inbox = append(p.inbox, delivery{from, slices.Clone(payload)})
}

func (p *process) Send(to string, payload []byte, reach route.Reach) {
	p.router.Send(p.now(), to, payload, reach)
}

func (p *process) Broadcast(payload []byte, reach route.Reach) {
	p.router.Broadcast(p.now(), payload, reach)
}

func (p *process) SetNote(note []byte) { p.router.SetNote(p.now(), note) }

func (p *process) SetPeers(addresses map[string]string) {
	p.router.SetPeers(p.now(), slices.Sorted(maps.Keys(addresses)))
}

func (p *process) View() *route.View { return p.router.View() }

func (p *process) Save(state []byte) {
	w, disk := p.host.world, &p.host.Disk
	disk.pending = state
	w.After(disk.Latency, p.awaitDisk)
	if w.onWrite != nil {
		w.onWrite(p.host)
	}
}

func (p *process) awaitDisk() {
	switch w, disk := p.host.world, &p.host.Disk; {
	case p.dead:
	case disk.Stalled:
		w.Seen["write stalled"]++
		w.After(50*time.Millisecond, p.awaitDisk)
	case disk.Full:
		w.Seen["write failed"]++
		disk.settle(w.chance(disk.Landing))
		p.do(func(now clock.Time) { p.machine.Saved(now, ErrFull) })
	default:
		disk.settle(true)
		p.do(func(now clock.Time) { p.machine.Saved(now, nil) })
	}
}

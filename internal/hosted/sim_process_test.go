package hosted_test

import (
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/hosted"
)

// process is one run of a node. As its machine's listener, it checks each promise of safety.
type process struct {
	w       *world
	name    string
	machine *hosted.Machine
	rate    float64
	skew    time.Duration
	timer   int
	dead    bool

	pausedUntil, cutUntil time.Duration
	blindUntil            time.Duration // its watches hang, and its other calls work
	backlog               []func()
	stopping              time.Duration // the longest that its work takes to stop

	leaders          map[shardID]election.Leader
	announced        []uint64 // the tokens of all the leaders that it has named
	refused          map[string]error
	confirmationSeen map[string]time.Duration // by record
}

type shardID struct {
	election string
	shard    int
}

type shardState struct {
	works []*work // those that may still act
	token uint64
	saved int // the highest checkpoint that is known to be durable
}

// work is what runs under one term.
type work struct {
	*election.Term
	p        *process
	began    time.Duration
	stopped  *pb.Reason
	finished bool
}

func (k *work) acts() bool { return !k.finished && !k.p.dead && k.p.clock() < k.Deadline() }

func (w *world) start(name string, changes ...func(*hosted.Config)) *process {
	p := &process{
		w: w, name: name, rate: 0.9901 + 0.0198*float64(w.random.IntN(2)), skew: w.upTo(2*w.skew) - w.skew,
		leaders: map[shardID]election.Leader{}, refused: map[string]error{}, confirmationSeen: map[string]time.Duration{},
	}
	config := hosted.Config{
		Setup: election.Setup{
			Name: name, Profile: &pb.Profile{Healthy: true}, Grace: 10 * time.Second, Listener: p, Logger: slog.New(slog.DiscardHandler),
		},
		Info: engine.Info{RideOut: w.rideOut, MaxData: w.server.maxData}, Confirms: w.server.confirms,
		Seed: [2]uint64{w.random.Uint64(), w.random.Uint64()},
	}
	for _, change := range changes {
		change(&config)
	}
	p.machine = hosted.NewMachine(config, p.clock())
	w.processes = append(w.processes, p)
	p.event(func() { p.machine.Follow(election.Default, true) })
	return p
}

func (p *process) clock() clock.Time {
	return clock.Time(time.Hour + time.Duration(float64(p.w.now)*p.rate))
}

func (p *process) event(happen func()) {
	w := p.w
	switch {
	case p.dead:
		return
	case w.now < p.pausedUntil || len(p.backlog) > 0:
		if p.backlog = append(p.backlog, happen); len(p.backlog) == 1 {
			w.after(p.pausedUntil-w.now, p.resume)
		}
		return
	}
	p.machine.Advance(p.clock(), time.Unix(1_800_000_000, 0).Add(w.now+p.skew))
	happen()
	requests, wake := p.machine.Step()
	for _, request := range requests {
		w.server.call(p, request)
	}
	p.timer++
	if timer := p.timer; wake != clock.Never {
		w.after(time.Duration(float64(wake.Sub(p.clock()))/p.rate)+time.Microsecond, func() {
			if timer == p.timer {
				p.event(func() {})
			}
		})
	}
}

func (p *process) resume() {
	backlog := p.backlog
	p.backlog = nil
	for _, happen := range backlog {
		p.event(happen)
	}
}

func (p *process) stand(name string, shards int) *process {
	p.event(func() { p.machine.Stand(name, &pb.Candidacy{Shards: uint32(shards)}) })
	return p
}

func (p *process) crash() {
	p.w.note("%s crashes", p.name)
	p.dead = true
	p.w.processes = slices.DeleteFunc(p.w.processes, func(other *process) bool { return other == p })
	p.w.server.watches = slices.DeleteFunc(p.w.server.watches, func(w *watch) bool { return w.p == p })
}

// quit leaves as Close does.
func (p *process) quit() {
	p.w.note("%s quits", p.name)
	p.w.processes = slices.DeleteFunc(p.w.processes, func(other *process) bool { return other == p })
	p.event(p.machine.Leave)
	p.w.after(p.stopping+2*time.Second, p.crash)
}

func (p *process) snapshot() (snapshot election.Snapshot) {
	p.event(func() { snapshot = p.machine.Snapshot() })
	return snapshot
}

// order repeats an order until it is done or refused.
func (p *process) order(order election.Order) (err error) {
	p.w.until("the order is carried out", time.Minute, func() (done bool) {
		p.event(func() { done, err = p.machine.Do(order) })
		return done || err != nil
	})
	return err
}

func (w *world) shard(id shardID) *shardState {
	if w.shards[id] == nil {
		w.shards[id] = &shardState{}
	}
	return w.shards[id]
}

// owner returns the work that acts on a shard and has not been told to stop, or nil.
func (w *world) owner(name string, shard int) *work {
	for _, k := range w.shard(shardID{name, shard}).works {
		if k.acts() && k.stopped == nil {
			return k
		}
	}
	return nil
}

func (p *process) Begin(term *election.Term) {
	w, state := p.w, p.w.shard(shardID{term.Election, term.Shard})
	w.note("%s begins %s/%d with token %d", p.name, term.Election, term.Shard, term.Token)
	state.works = slices.DeleteFunc(state.works, func(k *work) bool { return k.finished || k.p.dead })
	k := &work{Term: term, p: p, began: w.now}
	term.Handle, state.works, w.terms = k, append(state.works, k), append(w.terms, k)
	p.checkAlone(k)
	if term.Token <= state.token {
		w.fail("token fell: %s has %d, after %d", p.name, term.Token, state.token)
	}
	if state.token = term.Token; w.saves {
		p.later(0, func() { k.resume(state) })
	}
}

func (p *process) checkAlone(k *work) {
	for _, other := range p.w.shard(shardID{k.Election, k.Shard}).works {
		if other != k && other.acts() && k.acts() {
			p.w.fail("overlap: %s and %s act on %s/%d", p.name, other.p.name, k.Election, k.Shard)
		}
	}
	if k.Election == election.Default && k.acts() && p.w.server.foreignActs() {
		p.w.fail("overlap: %s acts beside another program", p.name)
	}
}

func (p *process) later(delay time.Duration, happen func()) {
	p.w.after(delay, func() { p.event(happen) })
}

// resume reads the checkpoint, and then counts up in it.
func (k *work) resume(state *shardState) {
	w, durable := k.p.w, state.saved
	k.p.machine.Participant(k.Term).ReadCheckpoint(k.Term, func(saved election.Saved, err error) {
		count, _ := strconv.Atoi(string(saved.Value))
		if err == nil && count < durable && !w.server.damaged {
			w.fail("checkpoint went back: %s read %d, after %d", k.p.name, count, durable)
		}
		if err == nil {
			k.save(state, count+1)
		}
	})
}

func (k *work) save(state *shardState, count int) {
	k.p.later(k.p.w.upTo(20*time.Second), func() {
		if !k.p.w.saves {
			return
		}
		k.p.machine.Participant(k.Term).WriteCheckpoint(k.Term, []byte(strconv.Itoa(count)), func(_ election.Saved, err error) {
			switch {
			case err == nil && count <= state.saved && !k.p.w.server.damaged:
				k.p.w.fail("checkpoint saved twice: %s wrote %d", k.p.name, count)
			case err == nil:
				state.saved = count
				k.save(state, count+1)
			case !errors.Is(err, election.ErrTermOver) && !errors.Is(err, election.ErrFenced):
				k.p.w.fail("a checkpoint failed: %v", err)
			}
		})
	})
}

func (p *process) Stop(term *election.Term, reason *pb.Reason) {
	k := term.Handle.(*work)
	p.w.note("%s is told to stop %s/%d: %v", p.name, term.Election, term.Shard, reason)
	k.stopped = reason
	p.later(p.w.upTo(p.stopping), func() {
		k.finished = true
		p.machine.Participant(term).Finish(p.clock(), term, nil)
	})
}

func (p *process) Renewed(lease *election.Lease) {
	for _, state := range p.w.shards {
		for _, k := range state.works {
			if k.Lease == lease && len(state.works) > 1 {
				p.checkAlone(k)
			}
		}
	}
}

func (p *process) Leader(name string, shard int, leader election.Leader) {
	p.leaders[shardID{name, shard}], p.announced = leader, append(p.announced, leader.Token)
}

// Cut ends a term with no time to stop, which only the loss of writes or another program can excuse.
func (p *process) Cut(term *election.Term) {
	if s := p.w.server; !s.damaged && s.foreignUntil == 0 && term.Lease.Deadline() > p.clock() {
		p.w.fail("a term of %s was cut short", p.name)
	}
}

func (p *process) Refused(name string, err error) { p.refused[name] = err }
func (p *process) Failed(err error)               { p.w.fail("%s failed: %v", p.name, err) }

package simulator

import (
	"errors"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

type fault func(*chaos)

var faults = []fault{
	(*chaos).isolate, (*chaos).split, (*chaos).cutAtRandom, (*chaos).deafen, (*chaos).degrade, (*chaos).heal,
	(*chaos).pause, (*chaos).stall, (*chaos).restart, (*chaos).restartAll, (*chaos).wipe, (*chaos).breakDisk,
	(*chaos).resign, (*chaos).withdraw, (*chaos).transfer, (*chaos).addMember, (*chaos).removeMember,
	(*chaos).ambush, (*chaos).strikeWriters, (*chaos).promote, (*chaos).suspend, (*chaos).drain, (*chaos).stop,
}

// victim picks the latest leader as often as all the others together.
func (c *chaos) victim() *Host {
	if len(c.Terms) > 0 && c.chance(0.5) {
		return c.Terms[len(c.Terms)-1].Holder
	}
	return pick(c, c.Hosts)
}

// later runs an action after a while, unless the faults have stopped by then.
func (c *chaos) later(delay time.Duration, action func()) {
	c.After(delay, func() {
		if !c.calm {
			action()
		}
	})
}

func (c *chaos) isolate() {
	host := c.victim()
	c.tracef("%s is isolated", host.Name)
	c.Isolate(host)
}

func (c *chaos) split() {
	side := c.random.Uint()
	c.tracef("the hosts split as %012b", side%(1<<maxHosts))
	c.Cut = func(from, to *Host) bool { return side>>from.Index&1 != side>>to.Index&1 }
}

func (c *chaos) cutAtRandom() {
	var cut [maxHosts][maxHosts]bool
	share, oneWay := c.random.Float64()*0.8, c.chance(0.5)
	for i := range maxHosts {
		for j := range i {
			cut[i][j] = c.chance(share)
			cut[j][i] = !oneWay && cut[i][j] || oneWay && c.chance(share)
		}
	}
	c.Seen["partial cut"]++
	c.tracef("%.0f%% of links are cut; one way: %v", 100*share, oneWay)
	c.Cut = func(from, to *Host) bool { return cut[from.Index][to.Index] }
}

func (c *chaos) deafen() {
	host, deaf := c.victim(), c.chance(0.5)
	c.Seen["one-way cut"]++
	c.tracef("%s is cut off one way; deaf: %v", host.Name, deaf)
	c.Cut = func(from, to *Host) bool { return deaf && to == host || !deaf && from == host }
}

// ambush keeps a minority in the dark until its promises have run out, then swaps it for the leader.
// The revocation that follows rests on what a single voter remembers, so one may restart as well.
func (c *chaos) ambush() {
	term := c.leading()
	if term == nil {
		return
	}
	var dark [maxHosts]bool
	for _, i := range c.random.Perm(len(c.Hosts))[:len(c.Hosts)/2] {
		dark[i] = i != term.Holder.Index
	}
	c.tracef("%v are cut off", dark[:len(c.Hosts)])
	c.Cut = func(from, to *Host) bool { return dark[from.Index] != dark[to.Index] }
	if c.Run(term.Holder.Snapshot().Lease+c.span()) != nil {
		return // the storm's next run reports it
	}
	c.tracef("%s is isolated", term.Holder.Name)
	c.Isolate(term.Holder)
	if host := pick(c, c.Hosts); c.chance(0.5) {
		host.Crash()
		host.Start()
	}
}

// strikeWriters hits members just as they record a vote, a revocation or an entry, which faults at
// random times seldom do. It ends a term, so that they have some to record.
func (c *chaos) strikeWriters() {
	left := 1 + c.random.IntN(4)
	c.onWrite = func(host *Host) {
		if left > 0 && c.chance(0.4) {
			left--
			c.later(c.upTo(2*host.Disk.Latency), func() { c.strike(host) })
			host.Disk.Stalled = c.chance(0.3)
			c.later(2*c.span(), func() { host.Disk.Stalled = false })
		}
	}
	pick(c, []fault{(*chaos).resign, (*chaos).restart, (*chaos).isolate})(c)
}

func (c *chaos) strike(host *Host) {
	switch c.random.IntN(3) {
	case 0:
		c.bounce(host)
	case 1:
		host.Pause(c.span())
	default:
		c.tracef("%s is isolated", host.Name)
		c.Isolate(host)
	}
}

func (c *chaos) degrade() {
	c.Loss, c.Duplication, c.Jitter = c.random.Float64()*0.5, c.random.Float64()*0.2, c.random.Float64()
	c.Straggling, c.StraggleFor = c.random.Float64()*0.4, c.span()
	c.tracef("links lose %.0f%% and hold %.0f%% for up to %v", 100*c.Loss, 100*c.Straggling, c.StraggleFor)
}

func (c *chaos) heal() {
	c.tracef("links heal")
	c.Heal()
}

func (c *chaos) pause() { c.victim().Pause(c.span()) }

// suspend freezes every host for far longer than any timer, often in the middle of an election.
func (c *chaos) suspend() {
	const span = 20 * time.Second
	if c.chance(0.5) {
		c.resign()
	}
	_ = c.Run(c.span() / 4) // as in ambush
	for _, host := range c.Hosts {
		host.Pause(span + c.span())
	}
	_ = c.Run(span)
}

func (c *chaos) stall() { c.victim().Stall(2 * c.span()) }

func (c *chaos) restart() { c.bounce(c.victim()) }

func (c *chaos) restartAll() {
	for _, host := range c.Hosts {
		if c.chance(0.8) {
			c.bounce(host)
		}
	}
}

func (c *chaos) bounce(host *Host) {
	if c.chance(0.4) {
		host.Kill(c.span() / 8)
	} else {
		host.Crash()
	}
	c.later(c.span(), host.Start)
}

func (c *chaos) stop() {
	host := c.victim()
	host.Leave()
	c.later(c.span(), host.Start)
}

func (c *chaos) wipe() {
	host := c.victim()
	// If every host of an outdated list is wiped while the later members are out of reach, nothing
	// can tell those hosts from a new cluster's.
	others := func(h *Host) bool { return h != host && h.Disk.joined() }
	if host.Client || c.reshaped && !slices.ContainsFunc(c.founders, others) {
		return
	}
	host.Wipe()
	c.later(c.span(), host.Start)
}

func (c *chaos) breakDisk() {
	host, full := c.victim(), c.chance(0.5)
	c.tracef("%s's disk breaks; full: %v", host.Name, full)
	host.Disk.Full, host.Disk.Stalled = full, !full
	c.later(3*c.span(), func() { host.Disk.Full, host.Disk.Stalled = false, false })
}

func (c *chaos) resign() {
	c.victim().Resign(pick(c, []error{nil, nil, errors.New("the work failed")}))
}

func (c *chaos) withdraw() {
	host := c.victim()
	if c.chance(0.5) {
		host.Stand(false)
		c.later(c.span()/4, func() { host.Stand(true) })
		return
	}
	host.Offer(func(p *pb.Profile) { p.Healthy = false })
	c.later(c.span(), func() { host.Offer(func(p *pb.Profile) { p.Healthy = true }) })
}

// promote raises a node's priority. At times it waits for the move, so that the next fault hits that.
func (c *chaos) promote() {
	pick(c, c.Hosts).Offer(func(p *pb.Profile) { p.Priority += 2 })
	if term := c.leading(); term != nil && c.chance(0.1) {
		_, _ = c.RunUntil(11*time.Second, func() bool { return term.Told != 0 }) // as in ambush
	}
}

func (c *chaos) transfer() {
	order := election.Order{Verb: election.Pin, Election: pick(c, c.Elections).Name, Shard: election.AllShards, Node: pick(c, c.Hosts).Name}
	if c.chance(0.2) {
		order.Verb, order.Node = election.Unpin, ""
	}
	c.insist(order, func() {})
}

func (c *chaos) drain() {
	if host := c.victim(); host.Index > 0 { // one member that is sure to be a candidate stays
		c.insist(election.Order{Verb: pick(c, []election.Verb{election.Drain, election.Drain, election.Undrain}), Node: host.Name}, func() {})
	}
}

func (c *chaos) addMember() {
	if len(c.Listed) == maxMembers || len(c.Terms) == 0 || !slices.ContainsFunc(c.founders, func(h *Host) bool { return h.Disk.joined() }) {
		return
	}
	for _, host := range c.Hosts {
		if host.Peers == nil && c.chance(0.5) {
			host.Peers = slices.Clone(c.Listed) // nobody updates its command line
			c.Seen["stale list of peers"]++
		}
	}
	host := c.newMember()
	c.reshaped = true
	c.insist(election.Order{Verb: election.AddMember, Node: host.Name, Address: host.Name}, host.Start)
}

func (c *chaos) removeMember() {
	if host := c.victim(); host.Index > 0 && !host.Client && len(c.Terms) > 0 { // as in drain
		c.reshaped = true
		c.insist(election.Order{Verb: election.RemoveMember, Node: host.Name}, func() {})
	}
}

// insist repeats an order as an operator's command does, until it is done or refused, or faults stop.
func (c *chaos) insist(order election.Order, then func()) {
	if done, refusal := c.Ask(order); done {
		c.Seen[string(order.Verb)+" done"]++
		then()
	} else if refusal == nil {
		c.later(50*time.Millisecond, func() { c.insist(order, then) })
	}
}

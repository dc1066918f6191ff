package membership

import (
	"fmt"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	pollEvery = 100 * time.Millisecond
	// A member counts as live for this long after the poll that it last answered.
	liveFor = time.Second
	// An operator repeats an order until it is done, so after this long it has been given up.
	orderMemory = 3 * time.Second
	// newcomerMemory is how long a member's word that it has a new data directory holds.
	newcomerMemory = 2 * time.Second
)

// Changer is the part of the log's leader that changes the members, one at a time. It polls them
// only while there is something to change.
type Changer struct {
	transport transport.Transport

	progress     map[uint64]*wire.Progress // each member's latest answer
	settled      map[uint64]uint64         // the latest version in which each has been settled
	newcomers    map[string]newcomer
	pollingSince clock.Time
	pollUntil    clock.Time
	pollAt       clock.Time

	removing                  string
	removingSince, removingAt clock.Time
}

type newcomer struct {
	id      uint64
	heardAt clock.Time
}

// NewChanger returns a changer for one spell of leading.
func NewChanger(transport transport.Transport) *Changer {
	return &Changer{transport: transport, progress: map[uint64]*wire.Progress{}, settled: map[uint64]uint64{}, newcomers: map[string]newcomer{}}
}

// Hear takes in an answer to a poll.
func (c *Changer) Hear(now clock.Time, progress *wire.Progress) {
	if progress.Settled {
		c.settled[progress.Id] = max(c.settled[progress.Id], progress.Version)
	}
	// An answer to an earlier run of this member bears another clock's reading.
	if sent := clock.Time(progress.Sent); sent >= c.pollingSince && sent <= now && progress.Sent >= c.progress[progress.Id].GetSent() {
		c.progress[progress.Id] = progress
	}
}

// Introduce takes in a named member's word that the membership lacks its data directory.
func (c *Changer) Introduce(now clock.Time, name string, id uint64) {
	c.newcomers[name] = newcomer{id, now}
}

// settledIn reports whether the next change may be made. A revocation that a majority of one version
// has made must bind a majority of every later one, and it does once it is in the log.
func (c *Changer) settledIn(current *wire.Membership) bool {
	return current.HasMajority(func(m *wire.Member) bool { return c.settled[m.Id] == current.Version })
}

func (c *Changer) answeredSince(since clock.Time) func(*wire.Member) bool {
	return func(m *wire.Member) bool {
		return c.progress[m.Id] != nil && clock.Time(c.progress[m.Id].Sent) >= since
	}
}

func (c *Changer) live(now clock.Time) func(*wire.Member) bool {
	return c.answeredSince(now.Add(-liveFor - c.transport.Farthest()))
}

// poll keeps polls going for a while, and reports whether the live members have had time to answer.
func (c *Changer) poll(now clock.Time) (ripe bool) {
	if now >= c.pollUntil {
		c.pollingSince = now
	}
	c.pollUntil = now.Add(liveFor)
	return now.Sub(c.pollingSince) >= liveFor+c.transport.Farthest()
}

// Tick returns the next change that needs no operator, if one may be made, and when to call again.
// Commit is the log's commit index, which a learner must be close to before it votes.
func (c *Changer) Tick(now clock.Time, current *wire.Membership, commit uint64) (next *wire.Membership, wake clock.Time) {
	for _, member := range current.Members {
		if step := c.nextStep(now, current, member, commit); step != nil && next == nil {
			if proposed := current.With(step); c.settledIn(current) && proposed.HasMajority(c.live(now)) {
				next = proposed
			}
		}
	}
	if now >= c.pollUntil {
		return next, clock.Never
	}
	if now >= c.pollAt {
		c.transport.Broadcast(&wire.Message{Kind: &wire.Message_Poll{Poll: &wire.Poll{Sent: int64(now)}}}, route.Shortest)
		c.pollAt = now.Add(pollEvery)
	}
	return next, c.pollAt
}

// nextStep brings a member with a new data directory towards a vote. A wiped disk has forgotten
// its votes and promises, so it never stands in for the old one: that is removed first.
func (c *Changer) nextStep(now clock.Time, current *wire.Membership, was *wire.Member, commit uint64) *wire.Member {
	const closeEnough = 256 // entries
	n, introduced := c.newcomers[was.Name]
	introduced = introduced && now.Sub(n.heardAt) < newcomerMemory && current.WithID(n.id) == nil
	if !introduced && (was.Voter || was.Id == 0) {
		return nil
	}
	next := &wire.Member{Name: was.Name, Address: was.Address}
	switch ripe, live, progress := c.poll(now), c.live(now)(was), c.progress[was.Id]; {
	case introduced && was.Id == 0:
		next.Id = n.id
	case introduced && !live && ripe:
	case !was.Voter && live && progress.Version == current.Version && progress.Applied+closeEnough >= commit:
		next.Id, next.Voter = was.Id, true
	default:
		return nil
	}
	return next
}

// Add continues an order to admit a member, or to change its address.
func (c *Changer) Add(now clock.Time, current *wire.Membership, name, address string) (next *wire.Membership, done bool, err error) {
	for _, other := range current.Members {
		if other.Address == address && other.Name != name {
			return nil, false, fmt.Errorf("%s is the address of %s; remove that member first", address, other.Name)
		}
	}
	was := current.Named(name)
	if was == nil && len(current.Members) == route.MaxNodes {
		return nil, false, fmt.Errorf("the cluster has %d members, which is the limit; remove one first", route.MaxNodes)
	}
	if c.poll(now); was.GetAddress() == address || !c.settledIn(current) {
		return nil, was.GetAddress() == address && c.known(current), nil
	}
	return current.With(&wire.Member{Name: name, Address: address, Id: was.GetId(), Voter: was.GetVoter()}), false, nil
}

// known reports whether a majority has applied a version, and so would go on under it if the
// leader died now.
func (c *Changer) known(current *wire.Membership) bool {
	return current.HasMajority(func(m *wire.Member) bool { return c.progress[m.Id].GetVersion() == current.Version })
}

// Remove continues an order to remove a member. Vacated is whether it has handed over all its terms.
func (c *Changer) Remove(now clock.Time, current *wire.Membership, name string, vacated bool) (next *wire.Membership, done bool, err error) {
	ripe := c.poll(now)
	if current.Named(name) == nil {
		// The leader itself may be the next to die, so for a while it waits for all that it can reach.
		live, waiting := c.live(now), now.Sub(max(c.removingAt, c.pollingSince)) < orderMemory
		for _, m := range current.Members {
			if waiting && m.Voter && (live(m) || !ripe) && c.progress[m.Id].GetVersion() != current.Version {
				return nil, false, nil
			}
		}
		return nil, c.known(current), nil
	}
	if next = current.Without(name); !next.HasMajority(c.live(now)) {
		if ripe || len(next.VoterNames()) == 0 {
			err = fmt.Errorf("without %s the live members would be no majority; add a member, or bring one back, first", name)
		}
		c.removing = ""
		return nil, false, err
	}
	if c.Leaving(now) != name {
		c.removing, c.removingSince = name, now
	}
	c.removingAt = now
	// A member that died just before the order still counts as live, so only fresh answers will do.
	if !vacated || !c.settledIn(current) || !next.HasMajority(c.answeredSince(c.removingSince)) {
		return nil, false, nil
	}
	return next, false, nil
}

// Leaving names the member that an operator is removing, whose terms should move, or "".
func (c *Changer) Leaving(now clock.Time) string {
	if now.Sub(c.removingAt) >= orderMemory {
		return ""
	}
	return c.removing
}

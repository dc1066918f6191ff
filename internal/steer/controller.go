package steer

import (
	"slices"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
)

const (
	// MaxMoves in a MoveWindow are allowed. Every change of leader renews all of etcd's leases, so a stream
	// of moves would keep dead clients' keys alive. Failures count, as etcd refuses writes while it tries.
	MaxMoves   = 4
	MoveWindow = place.MoveMemory

	// A first check has no earlier commit index to hold members to. This is the backlog at which etcd
	// itself turns writes away.
	firstCheckSlack = 5000

	// etcd smooths its figures, so one slow probe echoes in the next round at about 0.37 of its size.
	// So does the error of a member that has just restarted, whose figures in etcd 3.4 rise from zero.
	// A gain that keeps less than this share may be such an echo.
	minKeptShare = 0.6
)

// Action is what a check concludes.
type Action string

// The actions. A [Controller] never gives the last two, which are what [Run] makes of Move and Confirm.
const (
	Measure   Action = "measure" // there is nothing sound to rank by yet
	Stay      Action = "stay"
	Confirm   Action = "confirm" // Target is better, but that has not yet lasted
	Limited   Action = "rate-limited"
	Move      Action = "move"
	WouldMove Action = "would-move"
	Moved     Action = "moved"
)

// Decision is the outcome of one check, with its grounds.
type Decision struct {
	Action Action
	Leader place.Result
	Target place.Result // zero under Measure and Stay
	Reason place.Reason

	Members []Member
	Order   []place.Result    // those that may lead, best first
	Barred  map[string]string // why each of the rest may not

	Basis   Basis
	Samples uint64 // the most that any link has
	// Current says that the figures are fresh or from a short history, and more than a first probe.
	Current bool
}

// Controller decides when etcd's leader should move. It does no I/O.
//
// A gain is real if [place.Rival] finds it. It is lasting if a fresh round of samples and the
// figures before it both show it, and the target has stayed fit and ahead for the hold time.
type Controller struct {
	Policy Policy

	history   history
	rivals    place.Rivals
	leader    ID     // whom they are the rivals of
	committed uint64 // the leader's commit index at the last check
	attempts  []clock.Time
}

// Check takes in a snapshot. Call it every few seconds.
func (c *Controller) Check(now clock.Time, s Snapshot) Decision {
	if s.Leader != c.leader {
		c.leader, c.rivals = s.Leader, place.Rivals{}
	}
	c.history = c.history.next(s)
	voters, absent := s.voters()
	ev, leader := c.history.evidence(voters), s.leader().Name
	d := Decision{Action: Measure, Members: s.Members, Barred: c.bar(s)}
	d.Leader.Name = leader
	if ev.latest == nil || !ev.steady {
		c.rivals = place.Rivals{}
		return d
	}
	d.Order = c.Policy.order(ev.latest, absent, d.Barred)
	at := index(d.Order, leader)
	d.Action, d.Leader = Stay, d.Order[at]
	d.Basis, d.Samples, d.Current = History, ev.samples, ev.current
	if ev.fresh {
		d.Basis = Fresh
	}
	rival, reason, held := c.rivals.Observe(now, d.Order, at)
	if reason == place.Stay {
		return d
	}
	d.Target, d.Reason = *rival, reason
	c.attempts = slices.DeleteFunc(c.attempts, func(at clock.Time) bool { return now.Sub(at) >= MoveWindow })
	switch {
	case len(c.attempts) >= MaxMoves:
		d.Action = Limited
	case held >= place.Hold(reason, len(c.attempts)) && (d.Reason == place.ForPriority || c.lasted(d, ev, absent)):
		d.Action = Move
	default:
		d.Action = Confirm
	}
	return d
}

// Missed records a check that failed. What is not seen to hold does not count as lasting.
func (c *Controller) Missed() { c.rivals = place.Rivals{} }

// Attempted records a move, whether or not it worked.
func (c *Controller) Attempted(now clock.Time) {
	c.attempts = append(c.attempts, now)
	c.rivals = place.Rivals{}
}

// bar finds the members that may not lead. Lag is judged against the last check's commit index, which
// makes it a matter of seconds whatever the rate of writes.
func (c *Controller) bar(s Snapshot) map[string]string {
	committed := s.leader().Status.Committed
	due := min(c.committed, committed)
	if c.committed == 0 {
		due = committed - min(committed, firstCheckSlack)
	}
	c.committed = committed
	barred := map[string]string{}
	for _, m := range s.Members {
		if why := s.unfit(m, due); why != "" {
			barred[m.Name] = why
		}
	}
	return barred
}

func (c *Controller) lasted(d Decision, ev evidence, absent int) bool {
	if !ev.fresh || ev.earlier == nil {
		return false
	}
	order := c.Policy.order(ev.earlier, absent, d.Barred)
	target, leader := &order[index(order, d.Target.Name)], &order[index(order, d.Leader.Name)]
	gain, earlierGain := d.Leader.Figure-d.Target.Figure, leader.Figure-target.Figure
	return target.Advantage(leader) != place.Stay && float64(gain) >= minKeptShare*float64(earlierGain)
}

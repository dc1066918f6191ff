package steer

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
)

const (
	// MaxMoves in a MoveWindow are allowed. Every change of leader renews all of etcd's leases, so a stream
	// of moves would keep dead clients' keys alive. Failures count, as etcd refuses writes while it tries.
	MaxMoves   = 4
	MoveWindow = 30 * time.Minute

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

// The actions. A [Pilot] never gives the last two, which are what [Run] makes of Move and Confirm.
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
	Leader place.Candidate
	Target place.Candidate // zero under Measure and Stay
	Reason place.Reason

	Members []Member
	Order   []place.Candidate // those that may lead, best first
	Barred  map[string]string // why each of the rest may not

	Basis   Basis
	Samples uint64 // the most that any link has
	// Current says that the figures are fresh or from a short history, and more than a first probe.
	Current bool
}

// Pilot decides when etcd's leader should move. It does no I/O.
//
// A gain is real if [place.Advantage] finds it. It is lasting if a fresh round of samples and the
// figures before it both show it, and the target has stayed fit and ahead for the mover's hold time.
type Pilot struct {
	Policy Policy

	ledger    ledger
	mover     place.Mover
	committed uint64 // the leader's commit index at the last check
	attempts  []clock.Time
}

// Check takes in a snapshot. Call it every few seconds.
func (p *Pilot) Check(now clock.Time, s Snapshot) (Decision, error) {
	p.ledger = p.ledger.next(s)
	voters, absent := s.voters()
	ev, leader := p.ledger.evidence(voters), s.leader().Name
	d := Decision{Action: Measure, Members: s.Members, Barred: p.bar(s)}
	d.Leader.Name = leader
	if ev.latest == nil || !ev.steady {
		p.mover.Reset()
		return d, nil
	}
	var err error
	if d.Order, err = p.Policy.order(ev.latest, absent, d.Barred); err != nil {
		return d, err
	}
	d.Action, d.Leader = Stay, find(d.Order, leader)
	d.Basis, d.Samples, d.Current = History, ev.samples, ev.current
	if ev.fresh {
		d.Basis = Fresh
	}
	held := p.mover.Consider(now, leader, d.Order).Reason != place.Stay
	if d.Target, d.Reason = bestRival(d.Order, d.Leader); d.Reason == place.Stay {
		return d, nil
	}
	switch {
	case p.spent(now):
		d.Action = Limited
	case held && (d.Reason == place.ForPriority || p.lasted(d, ev, absent)):
		d.Action = Move
	default:
		d.Action = Confirm
	}
	return d, nil
}

// Missed records a check that failed. What is not seen to hold does not count as lasting.
func (p *Pilot) Missed() { p.mover.Reset() }

// Attempted records a move, whether or not it worked.
func (p *Pilot) Attempted(now clock.Time) {
	p.attempts = append(p.attempts, now)
	p.mover.Moved(now)
	p.mover.Reset()
}

func (p *Pilot) spent(now clock.Time) bool {
	p.attempts = slices.DeleteFunc(p.attempts, func(at clock.Time) bool { return now.Sub(at) >= MoveWindow })
	return len(p.attempts) >= MaxMoves
}

// bar finds the members that may not lead. Lag is judged against the last check's commit index, which
// makes it a matter of seconds whatever the rate of writes.
func (p *Pilot) bar(s Snapshot) map[string]string {
	committed := s.leader().Status.Committed
	due := min(p.committed, committed)
	if p.committed == 0 {
		due = committed - min(committed, firstCheckSlack)
	}
	p.committed = committed
	barred := map[string]string{}
	for _, m := range s.Members {
		if why := s.unfit(m, due); why != "" {
			barred[m.Name] = why
		}
	}
	return barred
}

func (p *Pilot) lasted(d Decision, ev evidence, absent int) bool {
	if !ev.fresh || ev.earlier == nil {
		return false
	}
	order, err := p.Policy.order(ev.earlier, absent, d.Barred)
	if err != nil {
		return false
	}
	target, leader := find(order, d.Target.Name), find(order, d.Leader.Name)
	gain, earlierGain := d.Leader.Figure-d.Target.Figure, leader.Figure-target.Figure
	return place.Advantage(target, leader) != place.Stay && float64(gain) >= minKeptShare*float64(earlierGain)
}

// bestRival returns the first candidate above the leader that would be worth a move.
func bestRival(order []place.Candidate, leader place.Candidate) (place.Candidate, place.Reason) {
	for _, rival := range order[:place.Index(order, leader.Name)] {
		if reason := place.Advantage(rival, leader); reason != place.Stay {
			return rival, reason
		}
	}
	return place.Candidate{}, place.Stay
}

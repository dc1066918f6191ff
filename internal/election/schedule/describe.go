package schedule

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// Description is how placement sees one election.
type Description struct {
	Rule vote.Rule
	Near bool // the voters are addresses to be near, and not the members
	// Candidates are best first, and the unfit ones last.
	Candidates []Candidate
	// Successors names those that would take over the first shard, in order. It leaves out any that is
	// unfit, though it may still be in the queue.
	Successors []string
	Ballots    []Ballot
	// Why says in a sentence or two why the holder leads, or how the shards are spread, or why nobody leads.
	Why string
}

// Candidate is one session that stands in an election.
type Candidate struct {
	Session  election.SessionID
	Name     string
	Priority int32
	Pinned   bool
	Holds    int // shards

	// Each of these is nil if there is no such figure, and all are for an unfit candidate.
	Score              *float64
	MeanRTT, QuorumRTT *time.Duration
	Indirect           int // how many members have no direct link to it

	Unfit Unfit
	// DemotedUntil is zero unless its work keeps failing. It is still fit, but comes last.
	DemotedUntil time.Time
	// Note puts either of those into words, such as "fails its health check: disk full".
	Note string
}

// Ballot is how one voter ranks the fit candidates other than itself, the favourite first.
type Ballot struct {
	Voter   string
	Weight  float64
	Clients bool // it is that of the member's clients
	Choices []place.Choice
}

// maxChoices keeps the ballots of an election with thousands of candidates short.
const maxChoices = 64

// Describe works out an election's placement from any copy of the table, or returns nil if there is
// no such election. It changes nothing, and keeps no reference to the table.
func Describe(in Input, name string) *Description {
	e := in.Table.Elections[name]
	if e == nil {
		return nil
	}
	v := &snapshot{Input: in}
	sessions := v.candidates(e)
	fit := slices.DeleteFunc(slices.Clone(sessions), func(s *election.Session) bool { return v.unfit(e, s) != "" })
	m := v.matrix(e, v.rule(e, sessions), 0, fit, 0)
	order := m.Rank()
	if m.Rule == vote.Random {
		sortAsDrawn(order, e.Shards[0].Queue)
	}
	d := &Description{Rule: m.Rule, Successors: v.successors(e)}
	d.Near = slices.ContainsFunc(fit, func(s *election.Session) bool { return len(s.Profile.GetTargets()) > 0 })
	holds := map[election.SessionID]int{}
	for i := range e.Shards {
		if holder := in.Table.Holder(&e.Shards[i]); holder != nil {
			holds[holder.ID]++
		}
	}
	for i := range order {
		s := fit[order[i].Index]
		c := v.describe(e, s, holds[s.ID])
		c.addFigures(m, &order[i])
		d.Candidates = append(d.Candidates, c)
	}
	for _, s := range sessions {
		if v.unfit(e, s) != "" {
			d.Candidates = append(d.Candidates, v.describe(e, s, holds[s.ID]))
		}
	}
	for _, voter := range m.Voters {
		if choices := m.Ballot(voter); len(choices) > 0 {
			d.Ballots = append(d.Ballots, Ballot{voter.Name, voter.Weight, voter.Clients, slices.Clone(choices[:min(len(choices), maxChoices)])})
		}
	}
	d.Why = explanation{v, e, d, order}.why()
	return d
}

// sortAsDrawn puts the queue's sessions first, since only the scheduler knows the seed of its draw.
func sortAsDrawn(order []place.Result, queue []election.Claim) {
	position := func(r place.Result) uint {
		return uint(slices.IndexFunc(queue, func(c election.Claim) bool { return uint64(c.Session) == r.ID })) // -1 comes last
	}
	slices.SortStableFunc(order, func(a, b place.Result) int {
		return cmp.Or(a.CompareClass(&b.Entrant), cmp.Compare(a.Indirect, b.Indirect), cmp.Compare(position(a), position(b)))
	})
}

func (v *snapshot) successors(e *election.Election) (names []string) {
	for i, claim := range e.Shards[0].Queue {
		if s := v.Table.Sessions[claim.Session]; i > 0 && !claim.Asked && v.unfit(e, s) == "" {
			names = append(names, s.Name)
		}
	}
	return names
}

func (v *snapshot) describe(e *election.Election, s *election.Session, holds int) Candidate {
	c := Candidate{
		Session: s.ID, Name: s.Name, Priority: s.Profile.GetPriority(), Pinned: e.Pins[election.AllShards] == s.Name || v.entrant(e, s).Pinned,
		Holds: holds, Unfit: v.unfit(e, s), Note: v.note(e, s),
	}
	if v.demotion(e, s.Name) > 0 {
		c.DemotedUntil = time.UnixMicro(e.Failures[s.Name].Until)
	}
	return c
}

func (c *Candidate) addFigures(m *place.Matrix, r *place.Result) {
	c.Indirect = r.Indirect
	if m.Rule.HasBallots() && len(m.Voters) > 0 {
		c.Score = new(r.Score)
	}
	if r.Unreached == 0 && r.MeanRTT > 0 {
		c.MeanRTT = new(r.MeanRTT)
	}
	if r.HasQuorum && r.QuorumRTT > 0 {
		c.QuorumRTT = new(r.QuorumRTT)
	}
}

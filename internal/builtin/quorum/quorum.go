// Package quorum counts voters' answers. Only a majority of one version of the membership counts,
// because majorities of versions that are two changes apart need not share a voter.
package quorum

import (
	"slices"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/clock"
)

// Tally holds one instant from each voter, in the latest version that the voter has answered in.
// Its zero value is empty.
type Tally struct{ answers []answer }

type answer struct {
	voter, version uint64
	voters         int
	at             clock.Time
}

// Clone returns a copy that shares nothing. That of nil is empty.
func (t *Tally) Clone() *Tally {
	if t == nil {
		return &Tally{}
	}
	return &Tally{slices.Clone(t.answers)}
}

// Raise records an answer, unless the voter has given a later instant in that version.
func (t *Tally) Raise(from *wire.Electorate, at clock.Time) {
	if a := t.answerOf(from, at); a != nil {
		a.at = max(a.at, at)
	}
}

// Lower records an answer, unless the voter has given an earlier instant in that version.
func (t *Tally) Lower(from *wire.Electorate, at clock.Time) {
	if a := t.answerOf(from, at); a != nil {
		a.at = min(a.at, at)
	}
}

// answerOf returns nil for an answer that is from no voter, or from a version that it has left.
func (t *Tally) answerOf(from *wire.Electorate, at clock.Time) *answer {
	if from.GetVoters() == 0 {
		return nil
	}
	fresh := answer{from.Voter, from.Version, int(from.Voters), at}
	i := slices.IndexFunc(t.answers, func(a answer) bool { return a.voter == from.Voter })
	switch {
	case i < 0:
		i, t.answers = len(t.answers), append(t.answers, fresh)
	case t.answers[i].version > from.Version:
		return nil
	case t.answers[i].version < from.Version:
		t.answers[i] = fresh
	}
	return &t.answers[i]
}

// Latest returns the latest instant that a majority's answers all reach.
func (t *Tally) Latest() (clock.Time, bool) {
	return t.best(func(a, b clock.Time) bool { return a >= b })
}

// Earliest returns the earliest instant that a majority's answers are all within.
func (t *Tally) Earliest() (clock.Time, bool) {
	return t.best(func(a, b clock.Time) bool { return a <= b })
}

func (t *Tally) best(asGood func(a, b clock.Time) bool) (best clock.Time, found bool) {
	for _, candidate := range t.answers {
		if found && asGood(best, candidate.at) {
			continue
		}
		count := 0
		for _, a := range t.answers {
			if a.version == candidate.version && asGood(a.at, candidate.at) {
				count++
			}
		}
		if count > candidate.voters/2 {
			best, found = candidate.at, true
		}
	}
	return best, found
}

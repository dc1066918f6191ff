package study

import (
	"slices"

	"github.com/caucus/caucus/vote"
)

// Strategy is a way to elect: a rule and, if the rule counts ballots, a preference.
type Strategy struct {
	Rule       vote.Rule
	Preference vote.Preference
}

// String returns the rule and preference, as in "borda, round-trip".
func (s Strategy) String() string {
	if !s.Rule.HasBallots() {
		return s.Rule.String()
	}
	return s.Rule.String() + ", " + s.Preference.String()
}

// strategies lists the rules without ballots, then the rest by one-way delay, then by round trip.
func (g Grid) strategies() []Strategy {
	var plain, oneWay, roundTrip []Strategy
	for i, rule := range g.Rules {
		switch {
		case slices.Contains(g.Rules[:i], rule):
		case rule.HasBallots():
			oneWay = append(oneWay, Strategy{rule, vote.OneWay})
			roundTrip = append(roundTrip, Strategy{rule, vote.RoundTrip})
		default:
			plain = append(plain, Strategy{Rule: rule})
		}
	}
	return slices.Concat(plain, oneWay, roundTrip)
}

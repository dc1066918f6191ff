package study

import (
	"slices"
	"strings"

	"github.com/caucus/caucus/vote"
)

// Strategy is a way to elect: a rule and, if the rule counts ballots, a preference.
type Strategy struct {
	Rule       vote.Rule
	Preference vote.Preference
}

// Label returns the paper's name for the strategy, or "" if it has none.
func (s Strategy) Label() string {
	label := map[vote.Rule]string{vote.Borda: "B", vote.PluApp: "P", vote.Random: "R"}[s.Rule]
	if label != "" && s.Rule.HasBallots() && s.Preference == vote.RoundTrip {
		label += "2"
	}
	return label
}

// PreferenceName is "none" for a rule with no ballots.
func (s Strategy) PreferenceName() string {
	if !s.Rule.HasBallots() {
		return "none"
	}
	return s.Preference.String()
}

// String returns the rule and preference, as in "borda, round-trip".
func (s Strategy) String() string {
	return strings.TrimSuffix(s.Rule.String()+", "+s.PreferenceName(), ", none")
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

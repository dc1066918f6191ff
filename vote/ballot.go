package vote

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/delay"
)

// Choice is one line of a ballot.
type Choice struct {
	Name string
	// Delay is what the voter ranks by: see [Preference].
	Delay time.Duration
	// Points is what the ballot gives the candidate, and 0 under a rule that counts none.
	Points float64
}

// Ballot returns how one member votes: the candidates other than itself, the favourite first.
func (e Election) Ballot(delays *delay.Matrix, voter string) ([]Choice, error) {
	site, err := find(delays, "voter", voter)
	if err != nil {
		return nil, err
	}
	roll, err := e.enrol(delays, nobody)
	if err != nil {
		return nil, err
	}
	points := make([]int64, len(roll.candidates))
	if e.Rule.HasBallots() {
		roll.cast(points, e.Rule, e.Preference, site, site, 1)
	}
	var ballot []Choice
	for i, candidate := range roll.candidates {
		choice := Choice{delays.Name(candidate), delays.RoundTrip(site, candidate), float64(points[i]) / float64(pointOf(e.Rule))}
		if e.Preference == OneWay {
			choice.Delay = delays.OneWay(site, candidate)
		}
		if candidate != site {
			ballot = append(ballot, choice)
		}
	}
	slices.SortFunc(ballot, func(a, b Choice) int {
		return cmp.Or(cmp.Compare(a.Delay, b.Delay), delay.CompareNames(a.Name, b.Name))
	})
	return ballot, nil
}

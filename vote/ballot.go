package vote

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/analysis/tally"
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
func (e Election) Ballot(delays *latency.Matrix, voter string) ([]Choice, error) {
	site, err := find(delays, "voter", voter)
	if err != nil {
		return nil, err
	}
	electorate, err := e.newElectorate(delays, nobody)
	if err != nil {
		return nil, err
	}
	counted := tally.New(len(electorate.candidates))
	row := delays.RoundTrips
	if e.Preference == OneWay {
		row = delays.OneWays
	}
	preferred := electorate.ballotOf(row(nil, site))
	counted.Cast(preferred, electorate.places[site], 1)
	var ballot []Choice
	for i, candidate := range electorate.candidates {
		if candidate != site {
			_, points := counted.Total(tally.Rule(e.Rule), i)
			ballot = append(ballot, Choice{delays.Name(candidate), time.Duration(preferred[i]), points})
		}
	}
	slices.SortFunc(ballot, func(a, b Choice) int {
		return cmp.Or(cmp.Compare(a.Delay, b.Delay), latency.CompareNames(a.Name, b.Name))
	})
	return ballot, nil
}

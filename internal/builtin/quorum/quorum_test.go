package quorum

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/clock"
)

// The obvious count sorts each version's answers, and takes the one that completes a majority.
func TestTallyAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var latest, earliest Tally
		sizes := rapid.SliceOfN(rapid.IntRange(1, 6), 3, 3).Draw(t, "sizes")
		answers := make([][]clock.Time, len(sizes))
		for voter := range uint64(6) {
			version, at := rapid.IntRange(0, 2).Draw(t, "version"), clock.Time(rapid.IntRange(1, 9).Draw(t, "at"))
			if len(answers[version]) == sizes[version] {
				continue
			}
			answers[version] = append(answers[version], at)
			from := &wire.Electorate{Version: uint64(version + 1), Voters: uint32(sizes[version]), Voter: voter}
			left := &wire.Electorate{Voters: 1, Voter: voter}
			latest.Raise(from, at)
			latest.Raise(from, at-1)
			latest.Raise(left, 100)
			earliest.Lower(from, at)
			earliest.Lower(from, at+1)
			earliest.Lower(nil, 0)
		}
		var reached, within []clock.Time
		for version, instants := range answers {
			if majority := sizes[version]/2 + 1; len(instants) >= majority {
				slices.Sort(instants)
				reached, within = append(reached, instants[len(instants)-majority]), append(within, instants[majority-1])
			}
		}
		if at, ok := latest.Latest(); ok != (reached != nil) || ok && at != slices.Max(reached) {
			t.Errorf("the latest is %v, %v, of %v", at, ok, answers)
		}
		if at, ok := earliest.Earliest(); ok != (within != nil) || ok && at != slices.Min(within) {
			t.Errorf("the earliest is %v, %v, of %v", at, ok, answers)
		}
	})
}

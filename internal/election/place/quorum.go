package place

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/analysis/tally"
)

// quorum finds how long each candidate takes to hear from more than half of the voters' weight.
type quorum struct {
	rows  []*row
	half  float64
	equal bool    // every voter has the same weight
	spare []int64 // reused from one candidate to the next
}

func newQuorum(rows []row, absent float64) *quorum {
	q := &quorum{half: absent / 2, equal: true}
	for i := range rows {
		if voter := &rows[i]; !voter.Clients {
			q.rows = append(q.rows, voter)
			q.half += float64(voter.weight) / 2
			q.equal = q.equal && voter.weight == q.rows[0].weight
		}
	}
	return q
}

// roundTrip gives the farthest voter's figure, and false, if those that answer are too few.
func (q *quorum) roundTrip(candidate int) (rtt time.Duration, ok bool) {
	if len(q.rows) == 0 {
		return 0, false
	}
	var answering int64
	q.spare = q.spare[:0]
	for _, voter := range q.rows {
		q.spare = append(q.spare, voter.delays[candidate])
		if voter.Self == candidate || voter.RoundTrips[candidate] >= 0 {
			answering += voter.weight
		}
	}
	ok = float64(answering) > q.half
	if q.equal {
		return time.Duration(tally.Nth(q.spare, min(int(q.half/float64(q.rows[0].weight)), len(q.spare)-1))), ok
	}
	slices.SortFunc(q.rows, func(a, b *row) int { return cmp.Compare(a.delays[candidate], b.delays[candidate]) })
	var heard int64
	for _, voter := range q.rows {
		if rtt, heard = time.Duration(voter.delays[candidate]), heard+voter.weight; float64(heard) > q.half {
			break
		}
	}
	return rtt, ok
}

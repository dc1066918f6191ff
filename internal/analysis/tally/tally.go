// Package tally counts ballots, in whole numbers so that equal totals are exactly equal. Planning, the
// study and live clusters all use it.
package tally

const (
	// BordaPoint is one point of a Borda total, which counts halves.
	BordaPoint = 2
	// SharePoint is one point of a plurality or plu-app total. Every number up to 28 divides it.
	SharePoint = 80_313_433_200
	// Outsider is the place, among the candidates, of a voter that is not one of them.
	Outsider = -1

	crumbBits = 32
)

// Tally adds up ballots under every rule at once. It allocates nothing after [New].
type Tally struct {
	totals []total
	// mostBorda is what a candidate that lost nothing would have.
	mostBorda int64
	ranker    ranker
}

type total struct {
	bordaLost, shares, approvals int64
	// crumbs is what shares lose to rounding when the number of tied favourites does not divide a point.
	// It is rounded up, in finer units, so that 29 twenty-ninths make exactly one.
	crumbs int64
}

// New returns an empty tally for so many candidates.
func New(candidates int) *Tally {
	return &Tally{totals: make([]total, candidates), ranker: newRanker(candidates)}
}

// Reset empties the tally.
func (t *Tally) Reset() {
	clear(t.totals)
	t.mostBorda = 0
}

// Cast adds the ballots of so many voters who have the same delay to each candidate. The candidate at
// self is left off the ballot, and must be at no delay.
func (t *Tally) Cast(delays []int64, self int, voters int64) {
	var sum, ceiling int64
	for _, delay := range delays {
		sum += delay
		ceiling |= delay
	}
	listed := int64(len(delays))
	if self != Outsider {
		if listed--; listed == 0 {
			return
		}
		// The voter is ranked with the others, alone at the bottom, and let off the point that this costs
		// it. That keeps a test for it out of every loop.
		delays[self] = ceiling + 1
		t.totals[self].bordaLost -= BordaPoint * voters
	}
	t.ranker.rank(delays)
	favourites := int64(t.ranker.tied[0])
	share := SharePoint / favourites
	t.mostBorda += voters * (2*listed - 1)
	t.score(delays, voters, voters*share, sum/listed+1)
	if rest := SharePoint - share*favourites; rest != 0 {
		t.addCrumbs(voters * (rest<<crumbBits/favourites + 1))
	}
	if self != Outsider {
		delays[self] = 0
	}
}

// score uses signs as masks, since a branch on a delay would go either way at random.
// Inlined, it would run out of registers.
//
//go:noinline
func (t *Tally) score(delays []int64, voters, share, aboveMean int64) {
	totals, nearer, tied := t.totals[:len(delays)], t.ranker.nearer[:len(delays)], t.ranker.tied
	for i, delay := range delays {
		total, ahead := &totals[i], int64(nearer[i])
		total.approvals += (delay - aboveMean) >> 63 & voters
		total.shares += (ahead - 1) >> 63 & share
		total.bordaLost += (2*ahead + int64(tied[ahead])) * voters
	}
}

func (t *Tally) addCrumbs(crumbs int64) {
	for i, ahead := range t.ranker.nearer {
		if ahead == 0 {
			t.totals[i].crumbs += crumbs
		}
	}
}

// Add adds another tally's ballots.
func (t *Tally) Add(other *Tally) {
	t.mostBorda += other.mostBorda
	for i, more := range other.totals {
		total := &t.totals[i]
		total.bordaLost += more.bordaLost
		total.shares += more.shares
		total.approvals += more.approvals
		total.crumbs += more.crumbs
	}
}

// Borda returns a candidate's total, in units of [BordaPoint].
func (t *Tally) Borda(candidate int) int64 { return t.mostBorda - t.totals[candidate].bordaLost }

// Plurality returns a candidate's total, in units of [SharePoint].
func (t *Tally) Plurality(candidate int) int64 {
	return t.totals[candidate].shares + t.totals[candidate].crumbs>>crumbBits
}

// PluApp returns a candidate's total, in units of [SharePoint].
func (t *Tally) PluApp(candidate int) int64 {
	return t.Plurality(candidate) + SharePoint*t.totals[candidate].approvals
}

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
	ranker ranker
}

type total struct {
	borda, shares, approvals int64
	// crumbs is what shares lose to rounding when the number of tied favourites does not divide a point.
	// It is rounded up, in finer units, so that 29 twenty-ninths make exactly one.
	crumbs int64
}

// New returns an empty tally for so many candidates.
func New(candidates int) *Tally {
	return &Tally{totals: make([]total, candidates), ranker: newRanker(candidates)}
}

// Reset empties the tally.
func (t *Tally) Reset() { clear(t.totals) }

// Cast adds the ballots of so many voters who have the same delay to each candidate. The candidate at
// self is left off the ballot, and must be at no delay.
func (t *Tally) Cast(delays []int64, self int, voters int64) {
	totals := t.totals[:len(delays)]
	listed, top := int64(len(delays)), int32(0)
	var own total
	if self != Outsider {
		// The voter is ranked like the others, alone at the top, and then loses what that earned it.
		// This keeps a test for it out of every loop.
		if listed--; listed == 0 {
			return
		}
		own, delays[self], top = totals[self], -1, 1
	}
	nearer, tied, sum := t.ranker.rank(delays)
	favourites := int64(tied[top])
	score(totals, delays, nearer, tied, scale{voters, voters * (SharePoint / favourites), (sum + int64(top)) / listed, top})
	if rest := SharePoint % favourites; rest != 0 {
		for i := range totals {
			if nearer[i] == top {
				totals[i].crumbs += voters * (rest<<crumbBits/favourites + 1)
			}
		}
	}
	if self != Outsider {
		totals[self], delays[self] = own, 0
	}
}

// scale is what one ballot is worth.
type scale struct {
	voters, share, meanDelay int64
	// top is how many candidates are nearer than a favourite.
	top int32
}

func score(totals []total, delays []int64, nearer, tied []int32, s scale) {
	delays, nearer = delays[:len(totals)], nearer[:len(totals)]
	most := int32(2*len(totals) - 1)
	for i := range totals {
		total, ahead := &totals[i], nearer[i]
		total.borda += s.voters * int64(most-2*ahead-tied[ahead])
		total.shares += s.share & (int64(ahead-s.top-1) >> 63)
		total.approvals += s.voters &^ ((s.meanDelay - delays[i]) >> 63)
	}
}

// Add adds another tally's ballots.
func (t *Tally) Add(other *Tally) {
	for i, more := range other.totals {
		total := &t.totals[i]
		total.borda += more.borda
		total.shares += more.shares
		total.approvals += more.approvals
		total.crumbs += more.crumbs
	}
}

// Borda returns a candidate's total, in units of [BordaPoint].
func (t *Tally) Borda(candidate int) int64 { return t.totals[candidate].borda }

// Plurality returns a candidate's total, in units of [SharePoint].
func (t *Tally) Plurality(candidate int) int64 {
	return t.totals[candidate].shares + t.totals[candidate].crumbs>>crumbBits
}

// PluApp returns a candidate's total, in units of [SharePoint].
func (t *Tally) PluApp(candidate int) int64 {
	return t.Plurality(candidate) + SharePoint*t.totals[candidate].approvals
}

package tally

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// Rule says how candidates are ordered. Package vote publishes the same numbers, and describes them.
type Rule uint8

// The rules.
const (
	Borda Rule = iota
	Plurality
	PluApp
	Random
	LowestID
	Mean
	Quorum
)

// Total returns a candidate's score, both in units that compare exactly and in points. It is 0 under
// a rule that has no ballots.
func (t *Tally) Total(rule Rule, candidate int) (exact int64, points float64) {
	point := int64(SharePoint)
	switch rule {
	case Borda:
		exact, point = t.Borda(candidate), BordaPoint
	case Plurality:
		exact = t.Plurality(candidate)
	case PluApp:
		exact = t.PluApp(candidate)
	case Random, LowestID, Mean, Quorum:
	}
	return exact, float64(exact/point) + float64(exact%point)/float64(point)
}

// Key is a candidate's place under a rule.
type Key struct {
	merit int64
	cost  time.Duration
	name  string
}

// Key works out a candidate's place from its exact total and its round trips. Seed fixes a random draw.
func (r Rule) Key(name string, total int64, cost, quorum time.Duration, seed uint64) Key {
	key := Key{total, cost, name}
	switch r {
	case Random:
		// The lot hangs on the name, so that every node draws the same order.
		sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, seed), name...))
		key.merit = int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	case Quorum:
		key.merit = -int64(quorum)
	case LowestID:
		key.cost = 0
	case Borda, Plurality, PluApp, Mean:
	}
	return key
}

// Compare puts the winner first: by the rule, then by cost, then by name.
func (k Key) Compare(other Key) int {
	if order := cmp.Or(cmp.Compare(other.merit, k.merit), cmp.Compare(k.cost, other.cost)); order != 0 {
		return order
	}
	return latency.CompareNames(k.name, other.name)
}

package vote

import (
	"fmt"
	"slices"
	"strings"
)

// Rule says how ballots, or delays, choose a leader. The zero value is [Borda].
type Rule uint8

const (
	// Borda gives a candidate, on each ballot, 1 for each candidate it beats and 1/2 for each it ties.
	Borda Rule = iota
	// Plurality gives each ballot's favourite 1. Tied favourites share it.
	Plurality
	// PluApp adds to the plurality share 1 for each candidate whose delay is at most the ballot's mean.
	PluApp
	// Random is a uniform draw, fixed by [Election.Seed] and the names.
	Random
	// LowestID picks the first name in natural order.
	LowestID
	// Mean picks the least cost: the optimal leader, if every figure can be trusted.
	Mean
	// Quorum picks the least quorum round trip.
	Quorum
)

// Rules returns every rule, the default first.
func Rules() []Rule { return []Rule{Borda, Plurality, PluApp, Random, LowestID, Mean, Quorum} }

// ParseRule returns the rule that [Rule.String] names so.
func ParseRule(name string) (Rule, error) { return parse("rule", name, Rules()) }

// HasBallots reports whether the rule counts ballots. Under the others, scores and preferences mean nothing.
func (r Rule) HasBallots() bool { return r <= PluApp }

// String returns the rule's name on the command line.
func (r Rule) String() string {
	return nameOf(r, "borda", "plurality", "plu-app", "random", "lowest-id", "mean", "quorum")
}

// MarshalText returns the rule's name.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a rule's name.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

// Preference says by which delay a voter ranks the candidates. The zero value is [RoundTrip].
type Preference uint8

const (
	// RoundTrip ranks by the delay to a candidate and back.
	RoundTrip Preference = iota
	// OneWay ranks by the delay to a candidate alone.
	OneWay
)

// Preferences returns every preference, the default first.
func Preferences() []Preference { return []Preference{RoundTrip, OneWay} }

// String returns the preference's name on the command line.
func (p Preference) String() string { return nameOf(p, "round-trip", "one-way") }

// MarshalText returns the preference's name.
func (p Preference) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a preference's name.
func (p *Preference) UnmarshalText(text []byte) (err error) {
	*p, err = parse("preference", string(text), Preferences())
	return err
}

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) >= len(names) {
		return fmt.Sprintf("unknown(%d)", uint8(value))
	}
	return names[value]
}

func parse[T fmt.Stringer](what, name string, all []T) (T, error) {
	names := make([]string, len(all))
	for i, value := range all {
		names[i] = value.String()
	}
	if i := slices.Index(names, name); i >= 0 {
		return all[i], nil
	}
	var none T
	return none, fmt.Errorf("unknown %s %q; choose one of %s", what, name, strings.Join(names, ", "))
}

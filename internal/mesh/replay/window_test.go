package replay

import (
	"testing"

	"pgregory.net/rapid"
)

func TestWindowMatchesASet(t *testing.T) {
	steps := rapid.OneOf(rapid.IntRange(-3, 3), rapid.IntRange(-2*Span, 2*Span), rapid.SampledFrom([]int{-Span - 1, -Span, Span, words * wordBits}))
	rapid.Check(t, func(t *rapid.T) {
		var w Window
		seen, highest := map[int]bool{}, 0
		for _, step := range rapid.SliceOfN(steps, 50, 200).Draw(t, "steps") {
			n := max(highest+step, 0)
			if got, want := w.Admit(uint64(n)), !seen[n] && highest-n <= Span; got != want {
				t.Fatalf("Admit(%d) = %v with %d the highest", n, got, highest)
			}
			seen[n], highest = true, max(highest, n)
		}
	})
}

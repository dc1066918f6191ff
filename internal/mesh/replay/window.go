// Package replay tells the first copy of a numbered packet from later ones.
package replay

const (
	wordBits = 64
	words    = 128
	// Span is how far behind the highest number a late packet may be and still be admitted.
	Span = (words - 1) * wordBits
)

// Window is a sliding bitmap, after RFC 6479. The zero Window has seen nothing.
type Window struct {
	highest uint64
	seen    [words]uint64
}

// Highest returns the highest number admitted.
func (w *Window) Highest() uint64 { return w.highest }

// Admit records n, and reports whether it is new. A number too old to tell is refused.
func (w *Window) Admit(n uint64) bool {
	if n > w.highest {
		last := w.highest / wordBits
		for i := range min(n/wordBits-last, words) {
			w.seen[(last+1+i)%words] = 0
		}
		w.highest = n
	}
	word, bit := &w.seen[n/wordBits%words], uint64(1)<<(n%wordBits)
	if w.highest-n > Span || *word&bit != 0 {
		return false
	}
	*word |= bit
	return true
}

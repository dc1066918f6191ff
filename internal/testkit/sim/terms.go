package sim

import (
	"time"

	"github.com/caucus/caucus/internal/tenure"
)

// Term is a time in which a host's work may act, in true time.
type Term struct {
	Holder *Host
	Token  uint64
	Cause  tenure.Cause
	Start  time.Duration
	Told   time.Duration // when the work was told to stop; 0 until then
	End    time.Duration // its deadline, or when its work returned if that was sooner
}

// Leading returns the term whose work runs now and has not been told to stop, or nil.
func (w *World) Leading() *Term {
	if len(w.Terms) == 0 {
		return nil
	}
	last := w.Terms[len(w.Terms)-1]
	if p := last.Holder.process; p == nil || p.term != last || last.Told != 0 || last.End <= w.Now {
		return nil
	}
	return last
}

func (w *World) beginTerm(holder *Host, token uint64, cause tenure.Cause) *Term {
	w.tracef("%s leads with token %d: %v", holder.Name, token, cause)
	for _, earlier := range w.Terms {
		if earlier.End > w.Now {
			w.fail("overlap: %s leads, but %s may act for %v more", holder.Name, earlier.Holder.Name, earlier.End-w.Now)
		}
		if earlier.Token >= token {
			w.fail("token: %s has %d, but %s had %d", holder.Name, token, earlier.Holder.Name, earlier.Token)
		}
	}
	if token >= 1<<53 {
		w.fail("token: %d is not below 2^53", token)
	}
	if holder.profile.Witness {
		w.fail("witness: %s leads", holder.Name)
	}
	w.Seen["term after "+cause.String()]++
	term := &Term{Holder: holder, Token: token, Cause: cause, Start: w.Now, End: w.Now}
	w.Terms = append(w.Terms, term)
	return term
}

func (w *World) extendTerm(term *Term, end time.Duration) {
	if last := w.Terms[len(w.Terms)-1]; term != last && end > last.Start {
		w.fail("overlap: %s extends its term into that of %s", term.Holder.Name, last.Holder.Name)
	}
	term.End = end
}

package hosted

import (
	"cmp"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

// sight is the latest entry that a node has seen, and what follows from when it saw it.
type sight struct {
	Entry
	newest  uint64 // the highest revision; unlike Entry's, it outlasts a deletion
	version uint64 // counts the entries taken in
	changed bool   // the entry is not just the first read, whose holder may be long dead

	term   tenure.Leader // the latest that any entry named
	honour time.Duration // the length that is owed to that term's holder
	freeAt clock.Time    // from then on, the entry may be replaced
}

func (s *sight) begin(now clock.Time, first Entry, ownLength time.Duration) {
	s.honour = ownLength
	s.takeIn(now, first, ownLength)
	s.changed = false
}

// takeIn must be given a time read after the entry arrived.
func (s *sight) takeIn(now clock.Time, entry Entry, ownLength time.Duration) {
	switch {
	case entry.Held():
		s.follow(entry)
		if s.honour = entry.Length; s.honour <= 0 {
			s.honour = ownLength
		}
	case entry.released():
		s.honour = ownLength
	default:
		// Whoever made a vacant record may never have seen the lost one, nor this node its last state.
		s.honour = max(s.honour, entry.Length, ownLength)
	}
	if s.freeAt = now.Add(s.honour); entry.released() {
		s.freeAt = now
	}
	s.Entry, s.newest, s.changed = entry, cmp.Or(entry.Revision, s.newest), true
	s.version++
}

// follow names the term of a held entry. Another program's has no token, so it goes by the first
// revision seen of it, which falls between the tokens before and after.
func (s *sight) follow(entry Entry) {
	if entry.Token == 0 && s.Held() && entry.Holder == s.Holder && entry.Sent == s.Sent {
		return
	}
	s.term = tenure.Leader{
		Name: entry.name(), Token: cmp.Or(entry.Token, entry.Revision), Cause: cmp.Or(entry.Cause, s.nextCause()),
	}
}

// nextCause says why the lead changes hands, if the entry is replaced now.
func (s *sight) nextCause() tenure.Cause {
	switch {
	case s.released():
		return cmp.Or(s.Cause, tenure.Resigned)
	case s.term.Token == 0:
		return tenure.Elected
	}
	return tenure.Failover
}

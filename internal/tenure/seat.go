package tenure

import (
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
)

// Usable is how long a holder may act on a lease that others honour for length. The tenth that
// it gives up covers clocks whose rates differ by up to 10%.
func Usable(length time.Duration) time.Duration { return length / 10 * 9 }

// Honoured is the inverse of Usable: how long to wait, on this clock, to be sure that span has
// passed on another.
func Honoured(span time.Duration) time.Duration { return span/9*10 + 10 }

// Notice is how long before its deadline the work is told to stop, given the shortest lease.
func Notice(shortest time.Duration) time.Duration { return Usable(shortest) / 5 }

// Hold is a node's own term.
type Hold struct {
	Token    uint64
	Deadline clock.Time    // the node may act until then
	Notice   time.Duration // how long before that the work is told to stop
	Ending   Cause         // set once the work must stop
}

// Seat follows one node's terms from start to finish, whichever engine keeps the lease. It is
// occupied from Take until the work returns, however long after the deadline that is, so that no
// lease is released, and no second term begins, under work that still runs.
type Seat struct {
	Grace, Notice time.Duration

	profile    place.Profile
	hold       Hold
	renewUntil clock.Time
}

// Hold returns the current term, or the zero Hold.
func (s *Seat) Hold() Hold { return s.hold }

// Occupied reports whether a term's work may be running.
func (s *Seat) Occupied() bool { return s.hold.Token != 0 }

// Offer records the node's profile. A holder that no longer stands gets the grace to stop. One
// that is unhealthy gets only what is left of its lease.
func (s *Seat) Offer(now clock.Time, profile place.Profile) {
	s.profile = profile
	switch {
	case !profile.Healthy:
		s.Abandon(now, Health)
	case !profile.Standing:
		s.Stop(now, Resigned)
	}
}

// Profile is what to tell the others. A node whose last term is still ending cannot stand.
func (s *Seat) Profile() place.Profile {
	profile := s.profile
	profile.Standing = profile.Standing && s.hold.Ending == NoCause
	return profile
}

// Take begins a term, unless the node may not lead or would have to stop at once.
func (s *Seat) Take(now clock.Time, token uint64, deadline clock.Time) bool {
	if s.Occupied() || !s.profile.Eligible() || deadline.Sub(now) <= s.Notice {
		return false
	}
	s.hold, s.renewUntil = Hold{Token: token, Deadline: deadline, Notice: s.Notice}, clock.Never
	return true
}

// Extend moves the deadline later. A term that has lapsed is never revived.
func (s *Seat) Extend(now, deadline clock.Time) {
	s.Advance(now)
	if s.Renewing(now) {
		s.hold.Deadline = max(s.hold.Deadline, deadline)
	}
}

// Advance tells the work to stop if the deadline is near.
func (s *Seat) Advance(now clock.Time) {
	if s.Occupied() && s.hold.Deadline.Sub(now) <= s.Notice {
		s.Stop(now, Failover)
	}
}

// Stop tells the work to stop, and keeps the lease renewed for at most the grace.
func (s *Seat) Stop(now clock.Time, cause Cause) {
	if s.Occupied() && s.hold.Ending == NoCause {
		s.hold.Ending, s.renewUntil = cause, now.Add(s.Grace)
	}
}

// Abandon tells the work to stop, and lets the lease run out.
func (s *Seat) Abandon(now clock.Time, cause Cause) {
	s.Stop(now, cause)
	s.renewUntil = min(s.renewUntil, now)
}

// Renewing reports whether there is a term whose lease should still be renewed.
func (s *Seat) Renewing(now clock.Time) bool {
	return now < s.hold.Deadline && now < s.renewUntil
}

// Finish vacates the seat, if token is its term's, and returns why the term ended.
func (s *Seat) Finish(token uint64) (Cause, bool) {
	if !s.Occupied() || s.hold.Token != token {
		return NoCause, false
	}
	cause := s.hold.Ending
	if cause == NoCause {
		cause = Resigned
	}
	s.hold, s.renewUntil = Hold{}, 0
	return cause, true
}

// Wake returns the next instant after now at which time alone changes the seat.
func (s *Seat) Wake(now clock.Time) clock.Time {
	switch {
	case s.Occupied() && s.hold.Ending == NoCause:
		return s.hold.Deadline.Add(-s.Notice)
	case s.Renewing(now):
		return min(s.hold.Deadline, s.renewUntil)
	case now < s.hold.Deadline:
		return s.hold.Deadline
	}
	return clock.Never
}

package tenure

import (
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
)

const ms = clock.Time(time.Millisecond)

var candidate = place.Profile{Standing: true, Healthy: true}

// taken returns a seat whose term has token 7, and lasts until 450 ms.
func taken(t *testing.T) *Seat {
	t.Helper()
	s := &Seat{Grace: time.Second, Notice: 90 * time.Millisecond}
	s.Offer(0, candidate)
	if !s.Take(0, 7, 450*ms) {
		t.Fatal("a candidate could not take an empty seat")
	}
	return s
}

func TestWorkIsToldToStopBeforeTheDeadline(t *testing.T) {
	s := taken(t)
	if s.Advance(s.Wake(0) - 1); s.Hold().Ending != NoCause {
		t.Error("told too soon")
	}
	if s.Advance(360 * ms); s.Hold().Ending != Failover || s.Profile().Standing {
		t.Errorf("at the notice: %+v, %+v", s.Hold(), s.Profile())
	}
}

func TestLapsedTermIsNeverRevived(t *testing.T) {
	s := taken(t)
	if s.Extend(450*ms, 900*ms); s.Hold() != (Hold{7, 450 * ms, s.Notice, Failover}) {
		t.Errorf("got %+v", s.Hold())
	}
	if s.Take(500*ms, 8, 950*ms) {
		t.Error("a second term began while the first one's work ran")
	}
	if _, ok := s.Finish(6); ok {
		t.Error("another term's token emptied the seat")
	}
	if cause, ok := s.Finish(7); cause != Failover || !ok || !s.Take(500*ms, 8, 950*ms) {
		t.Errorf("after the work returned: %v, %v, %+v", cause, ok, s.Hold())
	}
}

func TestPlannedStopIsRenewedForTheGraceAlone(t *testing.T) {
	s := taken(t)
	s.Offer(0, place.Profile{Healthy: true})
	for now := clock.Time(0); now < 2000*ms; now += 100 * ms {
		s.Extend(now, now+450*ms)
	}
	if want := (Hold{7, 1350 * ms, s.Notice, Resigned}); s.Hold() != want {
		t.Errorf("got %+v, want %+v", s.Hold(), want)
	}
}

func TestUnhealthyHolderGetsNoGrace(t *testing.T) {
	s := taken(t)
	s.Offer(10*ms, place.Profile{Standing: true})
	if s.Extend(10*ms, 460*ms); s.Hold() != (Hold{7, 450 * ms, s.Notice, Health}) {
		t.Errorf("got %+v", s.Hold())
	}
}

func TestHonouredCoversTheSlowestClock(t *testing.T) {
	for _, span := range []time.Duration{0, 1, 8, 9, 449_999_999, time.Hour} {
		if wait := Honoured(span); 9*wait < 10*span || Usable(wait) < span {
			t.Errorf("waiting %v does not cover %v", wait, span)
		}
	}
}

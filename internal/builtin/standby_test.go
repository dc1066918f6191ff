package builtin

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// oneTerm is a listener that expects a single term.
type oneTerm struct {
	election.Listener
	term    *election.Term
	stopped *pb.Reason
}

func (l *oneTerm) Begin(term *election.Term)                { l.term = term }
func (l *oneTerm) Stop(_ *election.Term, reason *pb.Reason) { l.stopped = reason }
func (*oneTerm) Renewed(*election.Lease)                    {}
func (*oneTerm) Cut(*election.Term)                         {}
func (*oneTerm) Leader(string, int, election.Leader)        {}

// A stall of about one lease is the hard case, since the voter would take it for the session's silence.
func TestSoloTermOutlastsAStallOfAnyLength(t *testing.T) {
	for stall := 700 * time.Millisecond; stall < 2*time.Second; stall += 40 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			var now atomic.Int64
			now.Store(int64(time.Hour))
			heard := &oneTerm{}
			b, err := NewMember(election.Setup{
				Name: "a", Profile: &pb.Profile{Healthy: true}, Listener: heard, Logger: slog.New(slog.DiscardHandler),
				Clock: func() clock.Time { return clock.Time(now.Load()) },
			}, MemberConfig{})
			if err != nil {
				t.Fatal(err)
			}
			pass := func(span time.Duration, call func()) {
				const step = 10 * time.Millisecond
				for range span / step {
					now.Add(int64(step))
					call()
					synctest.Wait()
				}
			}
			b.Stand(election.Default, &pb.Candidacy{Shards: 1})
			pass(3*time.Second, b.Changed)
			pass(stall, b.standIn)
			pass(3*time.Second, b.Changed)
			if heard.term == nil || heard.stopped != nil {
				t.Errorf("after a stall of %v, the term is %v, and was stopped for %v", stall, heard.term, heard.stopped)
			}
			if err := b.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}

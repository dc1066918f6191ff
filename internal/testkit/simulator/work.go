package simulator

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// listener plays the user's work on a process. It calls the node back only later, as it must.
type listener struct{ *process }

func (l listener) Begin(begun *election.Term) {
	w := l.world
	term := &Term{
		Election: begun.Election, Shard: begun.Shard, Token: begun.Token, Holder: l.host, Start: w.Now,
		Cause: l.node.Participant.Leader(begun.Election, begun.Shard).Cause, term: begun, process: l.process, ended: time.Duration(clock.Never),
	}
	l.terms = append(l.terms, term)
	w.Seen["term after "+strings.ToLower(term.Cause.String())]++
	w.begin(term)
	if every := w.election(term.Election).SaveEvery; every > 0 {
		w.After(0, func() { l.resume(term, every) })
	}
}

func (w *World) election(name string) Election {
	return w.Elections[slices.IndexFunc(w.Elections, func(e Election) bool { return e.Name == name })]
}

func (l listener) Stop(stopped *election.Term, reason *pb.Reason) {
	w, term := l.world, l.terms[slices.IndexFunc(l.terms, func(t *Term) bool { return t.term == stopped })]
	term.Told, term.Notice, term.Ending = w.Now, term.End()-w.Now, reason.Cause
	w.tracef("%v is told to stop: %v", term, reason)
	w.After(l.host.Stopping, func() { l.finish(term, nil) })
}

func (l listener) Renewed(*election.Lease) {
	for _, term := range l.terms {
		l.world.checkRenewal(term)
	}
}

func (l listener) Cut(*election.Term)                  {}
func (l listener) Leader(string, int, election.Leader) {}
func (l listener) Refused(_ string, err error)         { l.world.fail("%s is refused: %v", l.host.Name, err) }
func (l listener) Failed(err error)                    { l.world.fail("%s fails: %v", l.host.Name, err) }

func (p *process) finish(term *Term, failure error) {
	p.do(func(now clock.Time) {
		if i := slices.Index(p.terms, term); i >= 0 {
			p.terms = slices.Delete(p.terms, i, i+1)
			term.end()
			p.world.tracef("%v returns", term)
			p.node.Participant.Finish(now, term.term, failure)
		}
	})
}

// resume starts work that counts: it reads the count that earlier terms reached, and saves each next one.
func (l listener) resume(term *Term, every time.Duration) {
	record := l.world.record(term)
	cluster, atLeast := l.world.cluster, record.counted
	l.do(func(clock.Time) {
		l.node.Participant.ReadCheckpoint(term.term, func(saved election.Saved, err error) {
			if err != nil || cluster != l.world.cluster {
				return
			}
			count, _ := binary.Uvarint(saved.Value)
			if l.world.Seen["checkpoint read"]++; count < atLeast {
				l.world.fail("checkpoint: %v reads %d, though %d was saved before it asked", term, count, atLeast)
			}
			l.world.After(0, func() { l.save(term, cluster, count+1, every) })
		})
	})
}

func (l listener) save(term *Term, cluster, count uint64, every time.Duration) {
	w := l.world
	l.do(func(clock.Time) {
		l.node.Participant.WriteCheckpoint(term.term, binary.AppendUvarint(nil, count), func(_ election.Saved, err error) {
			if err != nil || cluster != w.cluster {
				w.Seen["checkpoint refused"]++
				return
			}
			w.count(term, count)
			w.After(w.upTo(2*every), func() { l.save(term, cluster, count+1, every) })
		})
	})
}

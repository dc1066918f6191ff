package schedule

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// bench drives a table with no participants, so that only the scheduler is timed.
type bench struct {
	*world
	calls []time.Duration
}

func newBench(b *testing.B, members int) *bench {
	w := &bench{world: newWorld(b)}
	for i := range members {
		w.members = append(w.members, fmt.Sprint("member", i))
	}
	for _, name := range w.members {
		w.session(name)
	}
	w.now = w.now.Add(time.Minute)
	return w
}

func (w *bench) session(name string) election.SessionID {
	profile := &pb.Profile{Healthy: true}
	for i, to := range w.members {
		profile.Members = append(profile.Members, &pb.RoundTrip{To: to, Duration: int64(1+(i*7+int(w.table.Index))%90) * int64(ms)})
	}
	w.apply(&pb.Command{Kind: &pb.Command_Open{Open: &pb.Open{Key: w.table.Index + 1, Name: name, Member: slices.Contains(w.members, name), Profile: profile}}})
	return election.SessionID(w.table.Index)
}

func (w *bench) do(id election.SessionID, op *pb.Operation) {
	w.apply(&pb.Command{Kind: &pb.Command_Batch{Batch: &pb.Batch{Session: uint64(id), FirstSerial: w.table.Sessions[id].Serial + 1, Operations: []*pb.Operation{op}}}})
}

func (w *bench) stand(id election.SessionID, name string, shards int, group string) {
	w.do(id, &pb.Operation{Election: name, Kind: &pb.Operation_Stand{Stand: &pb.Candidacy{Shards: uint32(shards), Group: group}}})
}

// settle plans until there is nothing left to do, with each request to release obeyed at once.
func (w *bench) settle() {
	for w.touched || w.wake != clock.Never {
		if !w.touched {
			w.now = w.wake
		}
		w.touched = false
		in, began := w.input(), time.Now()
		w.proposed, w.wake = w.scheduler.Plan(in)
		w.calls = append(w.calls, time.Since(began))
		for _, command := range w.proposed {
			w.apply(command)
			plan := command.GetPlan()
			for _, ask := range plan.GetAsks() {
				for _, claim := range slices.Clone(w.table.Elections[plan.Election].Shards[ask.Shard].Queue) {
					w.table.Release(claim.Session, &pb.Operation{Election: plan.Election, Shard: ask.Shard, Token: ask.Token})
				}
			}
		}
	}
}

// report gives the time in Plan alone: in all, and for a long call.
func report(b *testing.B, calls []time.Duration) {
	var total time.Duration
	for _, call := range calls {
		total += call
	}
	slices.Sort(calls)
	b.ReportMetric(clock.Milliseconds(total)/float64(b.N), "plan-ms/op")
	b.ReportMetric(clock.Milliseconds(calls[len(calls)*95/100]), "p95-ms/call")
}

type size struct {
	members, clients, elections, shards int
	group                               string
}

var sizes = map[string]size{
	"10000shards-20clients":  {3, 20, 4, 2500, ""},
	"100000shards-20clients": {3, 20, 25, 4000, ""},
	"4096shards-2000clients": {5, 2000, 1, 4096, ""},
	"1shard-2000clients":     {5, 2000, 1, 1, ""},
	"1000jobs-50clients":     {5, 50, 1000, 1, "cron"},
}

func (w *bench) join(s size) election.SessionID {
	id := w.session(fmt.Sprint("client", w.table.Index))
	for i := range s.elections {
		w.stand(id, fmt.Sprint("e", i), s.shards, s.group)
	}
	return id
}

func populate(b *testing.B, s size) *bench {
	w := newBench(b, s.members)
	for range s.clients - 1 {
		w.join(s)
	}
	w.settle()
	return w
}

func BenchmarkColdStart(b *testing.B) {
	for name, s := range sizes {
		b.Run(name, func(b *testing.B) {
			var calls []time.Duration
			for b.Loop() {
				calls = append(calls, populate(b, s).calls...)
			}
			report(b, calls)
		})
	}
}

func BenchmarkJoinAndCrash(b *testing.B) {
	for name, s := range sizes {
		b.Run(name, func(b *testing.B) {
			w := populate(b, s)
			w.calls = nil
			for b.Loop() {
				id := w.join(s)
				w.settle()
				w.apply(&pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(id)}}})
				w.settle()
			}
			report(b, w.calls)
		})
	}
}

func BenchmarkLockBesideFullTable(b *testing.B) {
	w := populate(b, size{3, 20, 24, 4000, ""})
	id := w.session("locker")
	w.calls = nil
	for b.Loop() {
		w.stand(id, "lock", 1, "")
		w.settle()
		w.do(id, &pb.Operation{Election: "lock", Kind: &pb.Operation_Withdraw{Withdraw: true}})
		w.settle()
	}
	report(b, w.calls)
}

func BenchmarkIdleFullTable(b *testing.B) {
	w := populate(b, sizes["100000shards-20clients"])
	for in := w.input(); b.Loop(); {
		w.scheduler.Plan(in)
	}
}

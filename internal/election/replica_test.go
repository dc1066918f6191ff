package election

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

func TestCopiesMergeToTheLatestInAnyOrder(t *testing.T) {
	for seed := range uint64(300) {
		random, f := rand.New(rand.NewPCG(seed, 0)), newFixture(t)
		a, shard := f.candidate("a"), &f.Elections["e"].Shards[0]
		var views []*pb.View
		for range 12 {
			if token := 1 + random.Uint64N(f.LastToken+1); random.IntN(2) == 0 {
				f.append(a)
			} else if random.IntN(2) == 0 {
				f.ask(token, pb.Cause(random.IntN(2))*pb.Cause_DRAIN)
			} else {
				f.Release(a, release(token, nil))
			}
			views = append(views, f.view())
		}
		random.Shuffle(len(views), func(i, j int) { views[i], views[j] = views[j], views[i] })
		var q queueCopy
		for _, view := range slices.Concat(views, views[:4]) {
			q.merge(view.Queues[0], view.LastToken, nil)
		}
		if !slices.EqualFunc(q.claims, shard.Queue, func(got ownedClaim, want Claim) bool { return got.Claim == want }) {
			t.Fatalf("seed %d: the copy is %v, want %v", seed, q.claims, shard.Queue)
		}
	}
}

// The scheduler here is a random one, and any view that was ever made may reach anyone at any time.
func TestNoOverlapWhateverThePlansAndHoweverStaleTheViews(t *testing.T) {
	begun := 0
	for seed := range uint64(400) {
		random, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t)
		all := []*process{f.process("a"), f.process("b"), f.process("c")}
		views, last := []*pb.View{f.view()}, map[*process]*Term{}
		var token uint64
		for range 300 {
			disturb(f, all[random.IntN(len(all))], random, views[max(0, len(views)-1-int(8*random.ExpFloat64()))])
			views = append(views, f.view())
			acting := 0
			for _, p := range all {
				if p.term != last[p] {
					if p.term.Token <= token {
						t.Fatalf("seed %d: token %d began after %d", seed, p.term.Token, token)
					}
					token, last[p] = p.term.Token, p.term
					begun++
				}
				if p.term != nil && p.term.Deadline() > f.now {
					acting++
				}
			}
			if acting > 1 {
				t.Fatalf("seed %d: %d terms overlap", seed, acting)
			}
		}
	}
	if begun < 1000 {
		t.Fatalf("only %d terms began", begun)
	}
}

func disturb(f *fixture, p *process, random *rand.Rand, view *pb.View) {
	switch random.IntN(16) {
	case 0, 1:
		f.append(p.id)
	case 2:
		f.ask(f.LastToken-random.Uint64N(3), pb.Cause(random.IntN(2))*pb.Cause_BALANCE)
	case 3, 4, 5, 6:
		p.Observe(f.now, view)
	case 7, 8:
		if p.term != nil {
			p.finish()
		}
	case 9:
		p.flush()
	case 10:
		for serial := p.Outbox.Acked() + 1; serial <= p.Outbox.Last(); serial++ {
			if op := p.Outbox.At(serial); op.GetRelease() != nil && random.IntN(2) == 0 {
				f.Release(p.id, op)
			}
		}
	case 11:
		p.Withdraw(f.now, "e")
		fallthrough
	case 12:
		p.Stand(f.now, "e", &pb.Candidacy{Shards: 1})
	case 13:
		f.now += clock.Time(random.Int64N(int64(lease / 2)))
		p.Tick(f.now)
	case 14:
		p.renew()
	default:
		if p.Lease().Deadline() <= f.now { // it has been waited out
			f.end(p.id)
			p.Observe(f.now, view)
			p.Close(f.now, Lapsing)
			p.reopen("again")
		}
	}
}

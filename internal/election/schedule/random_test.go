package schedule

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

var seeds = flag.Int("seeds", 60, "how many random scenarios to run")

// kinds are the elections of a random scenario.
var kinds = []struct {
	name, group string
	shards      int
}{{"e", "", 13}, {"one", "", 1}, {"two", "", 1}, {"j1", "cron", 1}, {"j2", "cron", 1}, {"j3", "cron", 1}, {"j4", "cron", 1}}

func TestRandomScenariosComeToRestWellPlaced(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w := runScenario(t, uint64(seed))
			w.wantRest()
			checkPlacement(w)
			before, pins := len(w.terms), countPins(w)
			w.replaceScheduler()
			w.run(time.Hour)
			// It cannot know that a pin was waiting for its node, and ending one may uncover another.
			if len(w.terms) != before && countPins(w) == pins {
				t.Fatalf("a new scheduler moved %v", w.terms[before:])
			}
		})
	}
}

func countPins(w *world) (count int) {
	for _, e := range w.table.Elections {
		count += len(e.Pins)
	}
	return count
}

func TestPlansAreDeterministic(t *testing.T) {
	for seed := range uint64(10) {
		if a, b := runScenario(t, seed), runScenario(t, seed); !reflect.DeepEqual(a.terms, b.terms) || a.table.LastToken != b.table.LastToken {
			t.Fatalf("two runs of seed %d differ", seed)
		}
	}
}

func runScenario(t *testing.T, seed uint64) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	w := newWorld(t, "n0", "n1", "n2")
	w.lag, w.budget = random, []int{0, 1, 300}[seed%3] // a small budget splits the work as a large table would
	w.replaceScheduler()
	for range 60 {
		disturb(w, random)
		w.run(time.Duration(random.ExpFloat64() * float64([]time.Duration{2 * ms, 50 * ms, 3 * time.Second}[random.IntN(3)])))
	}
	for _, n := range w.nodes {
		if n.silent, n.stuck = n.dead, false; n.dead {
			n.end()
		}
	}
	w.run(3 * time.Hour)
	return w
}

func disturb(w *world, random *rand.Rand) {
	name := fmt.Sprint("n", random.IntN(7))
	standAll := func(n *node) {
		for _, kind := range kinds {
			n.standIn(kind.name, kind.shards, kind.group)
		}
	}
	live := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return n.dead })
	if len(live) < 2 || len(live) < 7 && random.IntN(5) == 0 {
		standAll(w.open(name, nearDB(time.Duration(1+random.IntN(50))*ms), priority(int32(random.IntN(8)/7))))
		return
	}
	switch n := live[random.IntN(len(live))]; random.IntN(14) {
	case 0:
		n.crash()
	case 1:
		if n.kill(); random.IntN(2) == 0 {
			n.revoke()
		}
	case 2:
		w.table.Expel(n.kill().id, &pb.Reason{Cause: pb.Cause_FAILOVER})
	case 3:
		n.silent = !n.silent
	case 4:
		n.stuck = !n.stuck
	case 5:
		n.change(healthy(random.IntN(3) > 0))
	case 6:
		n.change(nearDB(time.Duration(random.IntN(50))*ms), priority(int32(random.IntN(8)/7)))
	case 7:
		w.drain(name, random.IntN(3) == 0)
	case 8:
		pin := &pb.Pin{Election: kinds[random.IntN(4)].name, Shard: int32(random.IntN(3) - 1), Node: []string{"", name}[random.IntN(2)]}
		w.apply(&pb.Command{Kind: &pb.Command_Pin{Pin: pin}})
	case 9:
		w.replaceScheduler()
	case 10:
		w.proposed, w.touched = nil, true // lost
		w.scheduler.TouchAll()
	case 11:
		for _, kind := range kinds {
			n.Withdraw(w.now, kind.name)
		}
		w.run(time.Duration(random.IntN(20)) * ms)
		standAll(n)
	default:
		kind := kinds[random.IntN(len(kinds))]
		if term := n.running[shard{kind.name, 0}]; term != nil {
			n.finish(term, fmt.Errorf("failure %d", term.Token))
		}
	}
}

// checkPlacement judges a table at rest by the rules alone.
func checkPlacement(w *world) {
	var fit []*election.Session
	best := int32(-1)
	for _, id := range w.table.SessionIDs() {
		if s := w.table.Sessions[id]; s.Profile.Healthy && !w.table.Drained[s.Name] {
			fit, best = append(fit, s), max(best, s.Profile.Priority)
		}
	}
	top := slices.DeleteFunc(slices.Clone(fit), func(s *election.Session) bool { return s.Profile.Priority < best })
	sets := map[string][]holding{}
	for _, kind := range kinds {
		e := w.table.Elections[kind.name]
		for number := 0; e != nil && number < kind.shards; number++ {
			if checkQueue(w, e, number, fit); len(fit) > 0 {
				set := cmp.Or(kind.group, kind.name)
				sets[set] = append(sets[set], checkHolder(w, e, number, fit, top))
			}
		}
	}
	for name, set := range sets {
		if len(set) > 1 {
			checkEven(w, name, set, top)
		} else if !set[0].pinned {
			checkNearest(w, name, set[0].holder, top)
		}
	}
}

type holding struct {
	holder *election.Session
	pinned bool
}

func checkQueue(w *world, e *election.Election, number int, fit []*election.Session) {
	queue, distinct := e.Shards[number].Queue, map[election.SessionID]bool{}
	for _, claim := range queue {
		if slices.Contains(fit, w.table.Sessions[claim.Session]) {
			distinct[claim.Session] = true
		}
	}
	if len(queue) != min(depth, len(fit)) || len(distinct) != len(queue) {
		w.Fatalf("%s/%d has the queue %q, with %d fit sessions", e.Name, number, w.queue(e.Name, number), len(fit))
	}
}

func checkHolder(w *world, e *election.Election, number int, fit, top []*election.Session) holding {
	holder := w.table.Holder(&e.Shards[number])
	pinned := slices.ContainsFunc(fit, func(s *election.Session) bool { return s.Name == e.Pin(number) })
	if !w.acting[shard{e.Name, number}] || pinned && holder.Name != e.Pin(number) || !pinned && !slices.Contains(top, holder) {
		w.Fatalf("%s/%d has the queue %q and the pin %q", e.Name, number, w.queue(e.Name, number), e.Pin(number))
	}
	return holding{holder, pinned}
}

func checkEven(w *world, name string, set []holding, top []*election.Session) {
	held := map[*election.Session]int{}
	for _, h := range set {
		held[h.holder]++
	}
	for _, h := range set {
		for _, other := range top {
			if !h.pinned && held[h.holder] > held[other]+1 {
				w.Fatalf("in %s, %s holds %d and %s holds %d", name, h.holder.Name, held[h.holder], other.Name, held[other])
			}
		}
	}
}

func checkNearest(w *world, name string, holder *election.Session, top []*election.Session) {
	rtt := time.Duration(holder.Profile.Targets[0].Duration)
	for _, s := range top {
		if other := time.Duration(s.Profile.Targets[0].Duration); other > 0 && (rtt == 0 || rtt-other >= max(2*ms, rtt/10)) {
			w.Fatalf("%s stays %v from the target, though %s is %v from it", name, rtt, s.Name, other)
		}
	}
}

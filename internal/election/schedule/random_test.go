package schedule

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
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
	w.lag = random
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
	var fit, top []election.SessionID
	best := int32(-1)
	for _, id := range w.table.SessionIDs() {
		if s := w.table.Sessions[id]; s.Profile.Healthy && !w.table.Drained[s.Name] {
			fit, best = append(fit, id), max(best, s.Profile.Priority)
		}
	}
	top = slices.DeleteFunc(slices.Clone(fit), func(id election.SessionID) bool { return w.table.Sessions[id].Profile.Priority < best })
	held, movable := map[string]map[election.SessionID]int{"e": {}, "cron": {}}, map[string]map[election.SessionID]bool{"e": {}, "cron": {}}
	for _, kind := range kinds {
		e := w.table.Elections[kind.name]
		for number := 0; e != nil && number < kind.shards; number++ {
			seen, queue := map[election.SessionID]bool{}, e.Shards[number].Queue
			for _, claim := range queue {
				seen[claim.Session] = slices.Contains(fit, claim.Session)
			}
			if len(queue) != min(depth, len(fit)) || len(seen) != len(queue) || slices.Contains(slices.Collect(maps.Values(seen)), false) {
				w.Fatalf("%s/%d has the queue %q, with %d fit sessions", kind.name, number, w.queue(kind.name, number), len(fit))
			}
			if len(fit) == 0 {
				continue
			}
			holder := w.table.Holder(&e.Shards[number])
			pinned := slices.ContainsFunc(fit, func(id election.SessionID) bool { return w.table.Sessions[id].Name == e.Pin(number) })
			if !w.acting[shard{kind.name, number}] || pinned && holder.Name != e.Pin(number) || !pinned && !slices.Contains(top, holder.ID) {
				w.Fatalf("%s/%d has the queue %q and the pin %q", kind.name, number, w.queue(kind.name, number), e.Pin(number))
			}
			if set := cmp.Or(kind.group, kind.name); held[set] != nil {
				held[set][holder.ID]++
				movable[set][holder.ID] = movable[set][holder.ID] || !pinned
			} else if rtt := time.Duration(holder.Profile.Targets[0].Duration); !pinned {
				for _, id := range top {
					if other := time.Duration(w.table.Sessions[id].Profile.Targets[0].Duration); other > 0 && (rtt == 0 || rtt-other >= max(2*ms, rtt/10)) {
						w.Fatalf("%s stays %v from the target, though a candidate is %v from it", kind.name, rtt, other)
					}
				}
			}
		}
	}
	for set := range held {
		for _, a := range top {
			for _, b := range top {
				if movable[set][a] && held[set][a] > held[set][b]+1 {
					w.Fatalf("%s is spread as %v over %v", set, held[set], top)
				}
			}
		}
	}
}

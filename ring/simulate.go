package ring

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"
)

// MaxSize is the largest ring that [Simulate] takes. Its election is 10¹⁰ messages.
const MaxSize = 100_000

// Delays is how long messages take.
type Delays string

const (
	// UnitDelays makes every message take one unit of time.
	UnitDelays Delays = "unit"
	// RandomDelays makes each take 0.01 to 1, drawn on its own, so that links reorder.
	RandomDelays Delays = "random"
)

// randomTicks is how many steps a unit of time has under [RandomDelays].
const randomTicks = 100

// Simulation describes an election.
type Simulation struct {
	// IDs are the nodes in ring order: each sends to the next, and the last to the first.
	IDs []ID
	// Initiators start at time 0. The others wake on their first message.
	Initiators []ID
	Counter    Counter
	Delays     Delays
	// Seed decides random delays.
	Seed uint64
	// Trace, if set, is told of every delivery in order of time. An error from it ends the run.
	Trace func(Delivery) error
	// Progress, if set, is told now and then what share of the n² messages has arrived.
	Progress func(share float64)
}

// Delivery is one message's arrival, and what it did to the receiver.
type Delivery struct {
	Sent    float64 `json:"sent"`
	Arrived float64 `json:"arrived"`
	From    ID      `json:"from"`
	To      ID      `json:"to"`
	ID      ID      `json:"id"`
	Count   uint32  `json:"count,omitzero"`
	Least   ID      `json:"least"`
	Woke    bool    `json:"woke"`
	Done    bool    `json:"done"`
}

// Result is an election's outcome and cost.
type Result struct {
	Leader   ID     `json:"leader"`
	Messages uint64 `json:"messages"`
	// Bits allows each message the width of the largest ID, and that of n if it carries a count.
	Bits uint64 `json:"bits"`
	// Time is when the last node was done.
	Time float64 `json:"time"`
}

// Validate reports why the simulation cannot run, if it cannot.
func (s Simulation) Validate() error {
	if len(s.IDs) == 0 || len(s.IDs) > MaxSize {
		return fmt.Errorf("a ring has 1 to %d nodes, not %d", MaxSize, len(s.IDs))
	}
	sorted := slices.Sorted(slices.Values(s.IDs))
	for i, id := range sorted[1:] {
		if id == sorted[i] {
			return fmt.Errorf("ID %d is on the ring twice; give every node its own", id)
		}
	}
	if len(s.Initiators) == 0 {
		return errors.New("no node starts the election; name at least one initiator")
	}
	for _, id := range s.Initiators {
		if _, found := slices.BinarySearch(sorted, id); !found {
			return fmt.Errorf("initiator %d is not on the ring; name one of its IDs", id)
		}
	}
	if s.Delays != UnitDelays && s.Delays != RandomDelays {
		return fmt.Errorf("unknown delays %q; use unit or random", s.Delays)
	}
	_, err := ParseCounter(string(s.Counter))
	return err
}

// Simulate delivers every message of the election, in O(n²) time and O(n) memory.
func Simulate(ctx context.Context, s Simulation) (Result, error) {
	if err := s.Validate(); err != nil {
		return Result{}, err
	}
	sim := newSimulator(s)
	if err := sim.run(ctx); err != nil {
		return Result{}, err
	}
	leader := sim.nodes[0].Least()
	for i := range sim.nodes {
		if node := &sim.nodes[i]; !node.Done() || node.Least() != leader {
			return Result{}, fmt.Errorf("node %d ended without agreeing on %d", node.id, leader)
		}
	}
	width := bits.Len64(uint64(slices.Max(s.IDs)) | 1)
	if s.Counter == MessageCounter {
		width += bits.Len(uint(len(s.IDs)))
	}
	return Result{leader, sim.messages, sim.messages * uint64(width), sim.time(sim.now)}, nil
}

package ring

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
)

// packet is a message on the link into a node.
type packet struct {
	id    ID
	count uint32
	to    uint32
}

// simulator needs no priority queue, since delays are a bounded number of ticks. Each ID is on one
// link at a time, so at most n packets are in flight.
type simulator struct {
	Simulation
	nodes        []Node
	ticksPerUnit uint64
	// wheel holds the packets due at each tick, modulo its length, which is above any delay.
	wheel    [wheelSlots][]packet
	spare    []packet // the emptied slot's storage, for the next to reuse
	inFlight int
	now      uint64
	messages uint64
	rng      rand.PCG
	sentAt   map[ID]uint64 // kept for a trace only
}

const wheelSlots = 128

func newSimulator(s Simulation) *simulator {
	sim := &simulator{Simulation: s, nodes: make([]Node, len(s.IDs)), ticksPerUnit: 1}
	sim.rng.Seed(s.Seed, 0)
	if s.Delays == RandomDelays {
		sim.ticksPerUnit = randomTicks
	}
	if s.Trace != nil {
		sim.sentAt = make(map[ID]uint64, len(s.IDs))
	}
	initiators := slices.Sorted(slices.Values(s.Initiators))
	var first []packet
	for i, id := range s.IDs {
		sim.nodes[i] = NewNode(id, len(s.IDs), s.Counter)
		if _, starts := slices.BinarySearch(initiators, id); starts {
			own, _ := sim.nodes[i].Wake()
			first = append(first, onLink(own, uint32(i), len(s.IDs)))
		}
	}
	sim.schedule(first)
	return sim
}

// onLink addresses a message to the node after from.
func onLink(m Message, from uint32, size int) packet {
	to := from + 1
	if int(to) == size {
		to = 0
	}
	return packet{m.ID, m.Count, to}
}

func (s *simulator) run(ctx context.Context) error {
	const checkEvery = 1 << 20 // messages
	for check := uint64(checkEvery); s.inFlight > 0; {
		if s.messages >= check {
			check += checkEvery
			if s.Progress != nil {
				s.Progress(float64(s.messages) / float64(len(s.IDs)) / float64(len(s.IDs)))
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
		}
		if err := s.tick(); err != nil {
			return err
		}
	}
	return nil
}

// tick moves time on by one step, and delivers what is then due.
func (s *simulator) tick() error {
	s.now++
	slot := &s.wheel[s.now%wheelSlots]
	due := *slot
	s.inFlight -= len(due)
	s.messages += uint64(len(due))
	var err error
	if s.Trace == nil {
		s.spare, err = deliver(s.nodes, due, s.spare[:0])
	} else {
		s.spare, err = s.deliverTraced(due, s.spare[:0])
	}
	sent := s.spare
	if s.Delays == UnitDelays {
		// The next slot takes sent's storage whole, so two buffers serve the whole wheel.
		*slot, s.spare = nil, due
	} else {
		*slot = due[:0]
	}
	s.schedule(sent)
	return err
}

// deliver hands each packet to its node, and appends what the nodes send to sent.
func deliver(nodes []Node, due, sent []packet) ([]packet, error) {
	for _, p := range due {
		node := &nodes[p.to]
		if own, send := node.Wake(); send {
			sent = append(sent, onLink(own, p.to, len(nodes)))
		}
		next, forward, err := node.Receive(Message{p.id, p.count})
		if err != nil {
			return nil, err
		}
		if forward {
			sent = append(sent, onLink(next, p.to, len(nodes)))
		}
	}
	return sent, nil
}

func (s *simulator) deliverTraced(due, sent []packet) (_ []packet, err error) {
	for i, p := range due {
		node, before := &s.nodes[p.to], len(sent)
		woke := !node.awake
		if sent, err = deliver(s.nodes, due[i:i+1], sent); err != nil {
			return nil, err
		}
		err = s.Trace(Delivery{
			Sent: s.time(s.sentAt[p.id]), Arrived: s.time(s.now),
			From: s.IDs[(int(p.to)+len(s.IDs)-1)%len(s.IDs)], To: node.id,
			ID: p.id, Count: p.count, Least: node.Least(), Woke: woke, Done: node.Done(),
		})
		if err != nil {
			return nil, err
		}
		for _, out := range sent[before:] {
			s.sentAt[out.id] = s.now
		}
	}
	return sent, nil
}

// schedule gives each packet its delay.
func (s *simulator) schedule(sent []packet) {
	s.inFlight += len(sent)
	if s.Delays == UnitDelays {
		s.wheel[(s.now+1)%wheelSlots] = sent
		return
	}
	// A draw is a fraction of 64 bits, whose leading digits in base randomTicks are each a delay.
	const delaysPerDraw = 8
	var fraction, wait uint64
	next := s.now + 1
	for i, p := range sent {
		if i%delaysPerDraw == 0 {
			fraction = s.rng.Uint64()
		}
		wait, fraction = bits.Mul64(fraction, randomTicks)
		slot := &s.wheel[(next+wait)%wheelSlots]
		*slot = append(*slot, p)
	}
}

func (s *simulator) time(ticks uint64) float64 { return float64(ticks) / float64(s.ticksPerUnit) }

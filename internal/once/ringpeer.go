package once

import (
	"fmt"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

// resendMargin is how long past the link's round trip an acknowledgement may take.
const resendMargin = 200 * time.Millisecond

// ringPeer is one process's part in the ring. The algorithm needs each message to arrive exactly
// once and the mesh may lose any, so it repeats each until acknowledged, and drops repeats.
type ringPeer struct {
	names    []string // in ring order; a node's ID is its place here
	self     int
	election uint64
	node     ring.Node
	send     func(to string, payload []byte, reach route.Reach)

	resendAfter time.Duration
	ballots     map[uint8]ballot // by ID, as they arrive
	unconfirmed map[uint8]*pendingMessage
	sent        int
}

type pendingMessage struct {
	payload []byte
	sentAt  time.Time
}

func (s *ringPeer) next() int     { return (s.self + 1) % len(s.names) }
func (s *ringPeer) previous() int { return (s.self + len(s.names) - 1) % len(s.names) }

// wake sends this node's own ID, with its ballot.
func (s *ringPeer) wake(now time.Time, own ballot) error {
	s.ballots, s.unconfirmed = map[uint8]ballot{}, map[uint8]*pendingMessage{}
	s.resendAfter = time.Duration(own[s.next()])*time.Microsecond + resendMargin
	m, _ := s.node.Wake()
	return s.pass(now, m, own)
}

func (s *ringPeer) pass(now time.Time, m ring.Message, b ballot) error {
	s.sent++
	message := ringMessage{header{s.election, uint8(m.ID)}, m.Count, b}
	if s.next() == s.self {
		return s.take(now, message)
	}
	payload := encode(message)
	s.unconfirmed[message.Header.ID] = &pendingMessage{payload, now}
	s.send(s.names[s.next()], payload, route.Shortest)
	return nil
}

func (s *ringPeer) receive(now time.Time, from string, payload []byte) error {
	if ack, ok := decode[header](payload); ok && ack.Election == s.election && from == s.names[s.next()] {
		delete(s.unconfirmed, ack.ID)
	}
	m, ok := decode[ringMessage](payload)
	if !ok || m.Header.Election != s.election || from != s.names[s.previous()] || int(m.Header.ID) >= len(s.names) {
		return nil
	}
	s.send(from, encode(m.Header), route.Shortest)
	if _, repeat := s.ballots[m.Header.ID]; repeat {
		return nil
	}
	return s.take(now, m)
}

func (s *ringPeer) take(now time.Time, m ringMessage) error {
	s.ballots[m.Header.ID] = m.Ballot
	next, forward, err := s.node.Receive(ring.Message{ID: ring.ID(m.Header.ID), Count: m.Count})
	if err != nil {
		return fmt.Errorf("the ID of %s came with the count %d: %w", s.names[m.Header.ID], m.Count, err)
	}
	if !forward {
		return nil
	}
	return s.pass(now, next, m.Ballot)
}

// resend tries other paths too, in case a link has died and the mesh has yet to notice.
func (s *ringPeer) resend(now time.Time) {
	for _, p := range s.unconfirmed {
		if now.Sub(p.sentAt) >= s.resendAfter {
			p.sentAt = now
			s.send(s.names[s.next()], p.payload, route.Flood)
		}
	}
}

// winner counts the ballots. It depends only on what every process ends up holding.
func (s *ringPeer) winner(rule vote.Rule) (string, error) {
	network, err := latency.NewNetwork(latency.Pings, s.names)
	if err != nil {
		return "", err
	}
	for from, roundTrips := range s.ballots {
		for to := range s.names {
			network.Set(int(from), to, time.Duration(roundTrips[to])*time.Microsecond)
		}
	}
	delays, err := network.Complete()
	if err != nil {
		return "", err
	}
	standings, err := vote.Election{Rule: rule, Seed: s.election}.Rank(delays)
	if err != nil {
		return "", err
	}
	return standings[0].Name, nil
}

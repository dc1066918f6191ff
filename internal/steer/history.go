package steer

import (
	"time"

	"github.com/caucus/caucus/delay"
)

const (
	// Two probers sample each link, every 30 s. One keeps its connection and the other dials anew, so
	// its figure is twice as high or more. Only whole rounds can be compared.
	samplesPerRound = 2
	// A history of five minutes is too short to hide a change for long.
	youngSamples = 10 * samplesPerRound
)

// Basis says which samples a ranking rests on.
type Basis string

// The bases.
const (
	// History is every sample since each member started.
	History Basis = "history"
	// Fresh is the latest round of samples, all taken since steering began.
	Fresh Basis = "fresh"
)

type direction struct{ from, to ID }

// history turns etcd's running totals into each link's last two figures.
type history map[direction]entry

type entry struct {
	Link // as of the last whole round
	// The first figure is the mean of the history, and each later one that of a round. 0 is none.
	latest, earlier time.Duration
	fresh           bool
}

// next returns the history after a snapshot. A link that was down or unread starts over.
func (h history) next(s Snapshot) history {
	next := history{}
	for _, m := range s.Members {
		for peer, link := range m.Links {
			if link.Active {
				e, known := h[direction{m.ID, peer}]
				next[direction{m.ID, peer}] = e.after(link, known)
			}
		}
	}
	return next
}

func (e entry) after(link Link, known bool) entry {
	switch restarted := link.Count < e.Count || link.Blanks < e.Blanks || link.Sum < e.Sum; {
	case !known || restarted:
		return entry{Link: link, latest: link.mean()}
	case link.Count-e.Count < samplesPerRound:
		return e
	}
	return entry{Link: link, latest: link.since(e.Totals).mean(), earlier: e.latest, fresh: true}
}

// evidence is what the history holds on some members.
type evidence struct {
	// Each is nil while a pair that is being sampled has no figure.
	latest, earlier *delay.Matrix

	fresh   bool // every latest figure is
	steady  bool // every history is, where one still stands in for a fresh figure
	current bool // see [Decision]
	samples uint64
}

func (h history) evidence(members []Member) evidence {
	ev := evidence{
		latest:  h.matrix(members, func(e entry) time.Duration { return e.latest }),
		earlier: h.matrix(members, func(e entry) time.Duration { return e.earlier }),
		fresh:   true, steady: true, current: true,
	}
	for _, from := range members {
		for _, to := range members {
			if e, ok := h[direction{from.ID, to.ID}]; ok {
				ev.fresh = ev.fresh && e.fresh
				ev.steady = ev.steady && (e.fresh || e.Steady)
				ev.current = ev.current && e.current()
				ev.samples = max(ev.samples, e.Count)
			}
		}
	}
	return ev
}

// current is false for a member's first round, which is a single probe made while it was starting.
func (e entry) current() bool {
	if e.Count > youngSamples {
		return e.fresh
	}
	return e.Count > e.Blanks+samplesPerRound
}

func (h history) matrix(members []Member, figure func(entry) time.Duration) *delay.Matrix {
	network, err := delay.NewNetwork(delay.Pings, names(members))
	if err != nil {
		return nil
	}
	for i, from := range members {
		for j, to := range members {
			out, sampled := h[direction{from.ID, to.ID}]
			if rtt := figure(out); rtt > 0 {
				network.Set(i, j, rtt)
			} else if sampled && figure(h[direction{to.ID, from.ID}]) == 0 {
				return nil
			}
		}
	}
	delays, _ := network.Complete() // nil if the members are in pieces
	return delays
}

func names(members []Member) []string {
	all := make([]string, len(members))
	for i, m := range members {
		all[i] = m.Name
	}
	return all
}

package vote

import (
	"fmt"
	"maps"
	"slices"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/analysis/tally"
)

// MaxClients is the most clients that an election takes, over all sites.
const MaxClients = 10_000_000

const nobody = -1

// electorate says, by site number, who votes and who stands.
type electorate struct {
	delays     *latency.Matrix
	candidates []int
	// places gives each site's index in candidates, or tally.Outsider.
	places  []int
	clients []int64
	// gone is the member that takes no part, or nobody.
	gone   int
	voters int64
	// quorum is how many other members a leader must hear from.
	quorum int
}

func (e Election) newElectorate(delays *latency.Matrix, gone int) (*electorate, error) {
	if e.Rule > Quorum || e.Preference > OneWay {
		return nil, fmt.Errorf("no such election: rule %s, preference %s", e.Rule, e.Preference)
	}
	size, present := delays.Len(), delays.Len()
	places := make([]int, size)
	if gone != nobody {
		places[gone] = tally.Outsider
		present--
	}
	r := &electorate{delays: delays, places: places, clients: make([]int64, size), gone: gone, voters: int64(present)}
	r.quorum = min((size+max(e.Absent, 0))/2, present-1)
	for _, name := range e.Witnesses {
		site, err := find(delays, "witness", name)
		if err != nil {
			return nil, err
		}
		places[site] = tally.Outsider
	}
	for _, name := range slices.Sorted(maps.Keys(e.Priorities)) {
		if _, err := find(delays, "priority for", name); err != nil {
			return nil, err
		}
	}
	if err := r.addClients(e.Clients); err != nil {
		return nil, err
	}
	for site := range size {
		if places[site] != tally.Outsider {
			places[site] = len(r.candidates)
			r.candidates = append(r.candidates, site)
		}
	}
	if len(r.candidates) == 0 {
		return nil, ErrNoCandidate
	}
	return r, nil
}

func (r *electorate) addClients(clients map[string]int) error {
	room := MaxClients
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		site, err := find(r.delays, "clients at", name)
		if err != nil {
			return err
		}
		count := clients[name]
		if count < 0 || count > room {
			return fmt.Errorf("%d clients at %q: give 0 or more, and at most %d over all sites", count, name, MaxClients)
		}
		room -= count
		r.clients[site] = int64(count)
		r.voters += int64(count)
	}
	return nil
}

func find(delays *latency.Matrix, role, name string) (int, error) {
	site, found := delays.Index(name)
	if !found {
		return 0, fmt.Errorf("%s %q: no site has that name", role, name)
	}
	return site, nil
}

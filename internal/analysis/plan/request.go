package plan

import (
	"maps"
	"slices"

	"github.com/caucus/caucus/delay"
)

// respelt returns the request with the network's own spelling of each name, and the default for Near.
func (r Request) respelt(network *delay.Network) Request {
	// An unknown name is left as it is, for whoever refuses it to quote.
	spell := func(name string) string {
		if site, found := network.Lookup(name); found {
			return network.Name(site)
		}
		return name
	}
	var only, witnesses []string
	for _, name := range r.Only {
		only = append(only, spell(name))
	}
	for _, name := range r.Election.Witnesses {
		if name = spell(name); !slices.Contains(witnesses, name) {
			witnesses = append(witnesses, name)
		}
	}
	for _, counts := range []*map[string]int{&r.Election.Priorities, &r.Election.Clients} {
		respelt := map[string]int{}
		for _, name := range slices.Sorted(maps.Keys(*counts)) {
			respelt[spell(name)] = (*counts)[name]
		}
		*counts = respelt
	}
	var near []Target
	for _, target := range r.Near {
		near = append(near, Target{spell(target.Name), target.Weight})
	}
	if near == nil {
		for _, name := range r.Clients {
			near = append(near, Target{name, 1})
		}
	}
	// If the places to be near are the table's columns, as when every host has pinged a database, its rows are the candidates.
	isClient := func(name string) bool { return slices.Contains(r.Clients, name) }
	if len(r.Near) > 0 && len(r.Clients) > 0 && !slices.ContainsFunc(near, func(target Target) bool { return isClient(target.Name) }) {
		r.Clients = slices.DeleteFunc(network.Names(), isClient)
	}
	r.Only, r.Election.Witnesses, r.Near = only, witnesses, near
	return r
}

// members leaves out the places to be near, which would win by being nearest to themselves, unless there is nothing else.
func (r Request) members(network *delay.Network) []string {
	if len(r.Only) > 0 {
		return r.Only
	}
	outside := map[string]bool{}
	for _, target := range r.Near {
		outside[target.Name] = true
	}
	for _, name := range r.Clients {
		outside[name] = true
	}
	if members := slices.DeleteFunc(network.Names(), func(name string) bool { return outside[name] }); len(members) > 0 {
		return members
	}
	return network.Names()
}

package latency

import (
	"errors"
	"fmt"
	"slices"
)

// sites numbers a list of distinct names.
type sites struct {
	names []string
	index map[string]int
}

func newSites(names []string) (sites, error) {
	switch {
	case len(names) == 0:
		return sites{}, errors.New("a network needs at least one site")
	case len(names) > MaxSites:
		return sites{}, fmt.Errorf("%d sites are more than the limit of %d", len(names), MaxSites)
	}
	index := make(map[string]int, len(names))
	for site, name := range names {
		if _, taken := index[name]; taken {
			return sites{}, fmt.Errorf("site %q is named twice", name)
		}
		index[name] = site
	}
	return sites{slices.Clone(names), index}, nil
}

// Len returns the number of sites.
func (s sites) Len() int { return len(s.names) }

// Name returns a site's name.
func (s sites) Name(site int) string { return s.names[site] }

// Names returns every site's name, in order.
func (s sites) Names() []string { return slices.Clone(s.names) }

// Index returns the number of the site with exactly this name.
func (s sites) Index(name string) (site int, found bool) {
	site, found = s.index[name]
	return site, found
}

// subset numbers some of the sites afresh, and returns their old numbers.
func (s sites) subset(names []string) (kept sites, picks []int, err error) {
	if kept, err = newSites(names); err != nil {
		return sites{}, nil, err
	}
	picks = make([]int, len(names))
	for i, name := range names {
		var found bool
		if picks[i], found = s.index[name]; !found {
			return sites{}, nil, fmt.Errorf("no site is named %q; the sites are %s", name, abridge(s.names))
		}
	}
	return kept, picks, nil
}

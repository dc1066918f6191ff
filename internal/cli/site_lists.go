package cli

import (
	"strconv"
	"strings"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/election/near"
)

// splitSites splits lists at their commas, but for those inside a site's name, as in "Paris, Texas".
func splitSites(network *delay.Network, lists []string) (names []string) {
	const mostPartsInName = 4
	for _, list := range lists {
		for parts := strings.Split(list, ","); len(parts) > 0; {
			count := min(len(parts), mostPartsInName)
			for ; count > 1; count-- {
				if _, found := network.Index(strings.TrimSpace(strings.Join(parts[:count], ","))); found {
					break
				}
			}
			if name := strings.TrimSpace(strings.Join(parts[:count], ",")); name != "" {
				names = append(names, name)
			}
			parts = parts[count:]
		}
	}
	return names
}

// parseSiteCounts reads lists such as "a=1,Paris, Texas=2". Only a comma after a count ends an entry.
func parseSiteCounts(flag string, lists []string) (map[string]int, error) {
	counts := map[string]int{}
	for _, list := range lists {
		for rest, more := list, true; more; {
			var name, figure string
			name, rest, _ = strings.Cut(rest, "=")
			figure, rest, more = strings.Cut(rest, ",")
			count, err := strconv.Atoi(strings.TrimSpace(figure))
			if name = strings.TrimSpace(name); err != nil || name == "" || flag == "clients" && count < 0 {
				return nil, usageErrorf("--%s %q: write NAME=N with a whole number, as in Tokyo=2", flag, list)
			}
			counts[name] = count
		}
	}
	return counts, nil
}

// parseSiteWeights reads lists such as "a,Paris, Texas=2.5". A site with no weight has 1.
func parseSiteWeights(network *delay.Network, lists []string) (targets []plan.Target, err error) {
	for _, list := range lists {
		for rest := list; ; {
			sites, after, weighted := strings.Cut(rest, "=")
			names := splitSites(network, []string{sites})
			for _, name := range names {
				targets = append(targets, plan.Target{Name: name, Weight: 1})
			}
			figure, more, found := strings.Cut(after, ",")
			weight, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
			if inRange := weight >= near.MinWeight && weight <= near.MaxWeight; len(names) == 0 || weighted && (err != nil || !inRange) {
				return nil, usageErrorf("--near %q: write SITE, or SITE=WEIGHT with a weight from %g to %d", list, near.MinWeight, near.MaxWeight)
			}
			if weighted {
				targets[len(targets)-1].Weight = weight
			}
			if rest = more; !found {
				break
			}
		}
	}
	return targets, nil
}

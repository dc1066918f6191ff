package cli

import (
	"strconv"
	"strings"

	"github.com/caucus/caucus/delay"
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

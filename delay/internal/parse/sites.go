package parse

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caucus/caucus/internal/analysis/latency"
)

const longestName = latency.LongestName

var errTooManySites = fmt.Errorf("more sites than the limit of %d; keep only those that may join the cluster", latency.MaxSites)

// siteIndex numbers the sites as they appear, and knows one site under its several spellings.
type siteIndex struct {
	count     int
	byKey     map[string]int
	spellings map[string]*spelling
}

type spelling struct {
	site, uses int
}

// site returns the number of the site with this label. Of its spellings, the one with most uses is shown.
func (x *siteIndex) site(label string, uses int) (int, error) {
	if known, ok := x.spellings[label]; ok {
		known.uses += uses
		return known.site, nil
	}
	if err := checkLabel(label); err != nil {
		return 0, err
	}
	if x.byKey == nil {
		x.byKey, x.spellings = map[string]int{}, map[string]*spelling{}
	}
	key := latency.Key(label)
	site, known := x.byKey[key]
	if !known {
		x.byKey[strings.Clone(key)] = x.count
		return x.add(label, uses)
	}
	x.spellings[strings.Clone(label)] = &spelling{site, uses} // a clone, lest a name keep its part of the file in memory
	return site, nil
}

// add makes a new site of this very spelling, whatever others it is like.
func (x *siteIndex) add(label string, uses int) (int, error) {
	if x.count == latency.MaxSites {
		return 0, errTooManySites
	}
	x.spellings[strings.Clone(label)] = &spelling{x.count, uses}
	x.count++
	return x.count - 1, nil
}

func (x *siteIndex) knows(label string) bool {
	_, known := x.byKey[latency.Key(label)]
	return known
}

func oneSite(a, b string) error {
	return fmt.Errorf("the columns %s and %s would be one site; rename one", quote(a), quote(b))
}

func checkLabel(label string) error {
	switch {
	case len(label) > longestName:
		return fmt.Errorf("the name %s is over the limit of %d bytes; shorten it", quote(label), longestName)
	case !utf8.ValidString(label):
		return fmt.Errorf("the name %s is not UTF-8; save the file as CSV UTF-8", quote(label))
	case strings.ContainsRune(label, '\x1b'):
		return fmt.Errorf("the name %s holds terminal codes; save the output without colour", quote(label))
	case latency.Display(label) == "" || isPlaceholder(label):
		return errors.New("a figure has no site's name beside it; name the site, or remove the figure")
	}
	return nil
}

// isPlaceholder reports whether a label is what programs write for want of a name.
func isPlaceholder(label string) bool {
	return slices.Contains([]string{"NaN", "nan", "N/A", "n/a", "#N/A", "null", "NULL"}, label) ||
		strings.HasPrefix(label, "#") && strings.HasSuffix(label, "!")
}

// names returns each site's name, and the spellings that were merged into one.
func (x *siteIndex) names() (names, merged []string) {
	labels := make([][]string, x.count)
	for label, s := range x.spellings {
		labels[s.site] = append(labels[s.site], label)
	}
	for _, spelt := range labels {
		slices.SortFunc(spelt, func(a, b string) int {
			return cmp.Or(cmp.Compare(x.spellings[b].uses, x.spellings[a].uses), strings.Compare(a, b))
		})
		name := latency.Display(spelt[0])
		names = append(names, name)
		if i := slices.IndexFunc(spelt, func(label string) bool { return latency.Display(label) != name }); i >= 0 {
			merged = append(merged, quote(name)+" = "+quote(latency.Display(spelt[i])))
		}
	}
	return names, merged
}

package report

import (
	"math"
	"slices"
	"strconv"
)

// longestLabel is how many characters of a name fit beside a heat map.
const longestLabel = 20

// shorten cuts long names down to the part that tells each from the others.
func shorten(names []string) []string {
	sorted := slices.Sorted(slices.Values(names))
	labels, uses := make([]string, len(names)), map[string]int{}
	for i, name := range names {
		place, _ := slices.BinarySearch(sorted, name)
		runes, differs := []rune(name), 0
		for _, other := range sorted[max(place-1, 0):min(place+2, len(sorted))] {
			if other != name {
				differs = max(differs, sharedStart(runes, []rune(other)))
			}
		}
		labels[i] = excerpt(runes, differs)
		uses[labels[i]]++
	}
	for i, label := range labels {
		if uses[label] > 1 { // they differ in two places that are far apart
			labels[i] = strconv.Itoa(i+1) + ". " + label
		}
	}
	return labels
}

func sharedStart(a, b []rune) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

// excerpt keeps the character at one place in view, with some of what follows it.
func excerpt(name []rune, place int) string {
	const following = 4
	if len(name) <= longestLabel {
		return string(name)
	}
	end := min(max(place+following, longestLabel-1), len(name))
	label := string(name[end-(longestLabel-1) : end])
	if end > longestLabel-1 {
		label = "…" + label
	}
	if end < len(name) {
		label += "…"
	}
	return label
}

// twoDigits writes a figure with at least two significant digits, so that a small one never reads as 0.
func twoDigits(figure float64) string {
	if figure <= 0 {
		return "0"
	}
	return strconv.FormatFloat(figure, 'f', max(1-int(math.Floor(math.Log10(figure))), 0), 64)
}

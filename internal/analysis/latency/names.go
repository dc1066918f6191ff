package latency

import (
	"cmp"
	"fmt"
	"strings"
)

// CompareNames orders names naturally: runs of digits compare as numbers, so node2 comes before node10.
// Only equal names compare as equal.
func CompareNames(a, b string) int {
	x, y := a, b
	for x != "" && y != "" {
		i, j := leadingDigits(x), leadingDigits(y)
		var order int
		if i > 0 && j > 0 {
			order = compareNumbers(x[:i], y[:j])
		} else {
			order, i, j = cmp.Compare(x[0], y[0]), 1, 1
		}
		if order != 0 {
			return order
		}
		x, y = x[i:], y[j:]
	}
	return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(a, b))
}

func leadingDigits(s string) int {
	count := 0
	for count < len(s) && '0' <= s[count] && s[count] <= '9' {
		count++
	}
	return count
}

// compareNumbers compares runs of digits of any length.
func compareNumbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// mostListed keeps an error about thousands of sites to one readable line.
const mostListed = 5

// abridge quotes the first few names and counts the rest.
func abridge(names []string) string {
	quoted := make([]string, min(len(names), mostListed))
	for i := range quoted {
		quoted[i] = fmt.Sprintf("%q", names[i])
	}
	return ListFirst(quoted, len(names))
}

// ListFirst joins the first items of a list, and counts the rest of its total.
func ListFirst(first []string, total int) string {
	if total > len(first) {
		return fmt.Sprintf("%s and %d more", strings.Join(first, ", "), total-len(first))
	}
	return strings.Join(first, ", ")
}

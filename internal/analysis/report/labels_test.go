package report

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestShortLabelsStayDistinct(t *testing.T) {
	long := strings.Repeat("é", 40)
	for _, names := range [][]string{
		{"a", "b"}, {long + "1", long + "2", long}, {"1" + long, "2" + long}, {long + "1" + long, long + "2" + long},
		{"a" + long + "1", "a" + long + "2", "b" + long + "1", "b" + long + "2"},
	} {
		labels := shorten(names)
		tooLong := func(label string) bool {
			return utf8.RuneCountInString(label) > longestLabel+4 || !utf8.ValidString(label)
		}
		if len(slices.Compact(slices.Sorted(slices.Values(labels)))) != len(names) || slices.ContainsFunc(labels, tooLong) {
			t.Errorf("%q became %q", names, labels)
		}
	}
}

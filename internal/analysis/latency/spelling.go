package latency

import (
	"math"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// LongestName is the most bytes in the name of a site that is read from a file.
const LongestName = 256

// Display is a label without whatever could disturb a terminal or a table.
func Display(label string) string {
	if label = WholeNumber(label); strings.Count(label, ":") == 1 {
		label = strings.TrimSuffix(label, ":")
	}
	return strings.Join(strings.FieldsFunc(norm.NFC.String(label), func(c rune) bool {
		return unicode.IsSpace(c) || unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c) || c == '\u200b' || c == '\ufeff'
	}), " ")
}

// WholeNumber undoes what NumPy and pandas do to a node's number: 4.0 and 4.000e+00 are 4.
func WholeNumber(label string) string {
	if strings.HasSuffix(label, ".0") || strings.Contains(label, "e+") || strings.Contains(label, "E+") {
		if n, err := strconv.ParseFloat(label, 64); err == nil && n == math.Trunc(n) && n < 1e15 {
			return strconv.FormatFloat(n, 'f', 0, 64)
		}
	}
	return label
}

// Key is what two spellings of one name share: "São Paulo", "SAO-PAULO" and "sao_paulo." have one key.
func Key(label string) string {
	key := strings.Map(func(c rune) rune {
		switch {
		case '\u0300' <= c && c <= '\u036f': // accents; the marks of other scripts tell letters apart
			return -1
		case c == '_' || unicode.Is(unicode.Dash, c):
			return ' '
		}
		return unicode.ToLower(c)
	}, norm.NFKD.String(Display(label[:min(len(label), LongestName)])))
	if strings.HasPrefix(key, " ") { // -1 is not 1
		key = "-" + key
	}
	return strings.TrimSuffix(strings.Join(strings.Fields(key), " "), ".")
}

// Lookup returns the site that a person means by name: the one with exactly that name, or else the one
// with the same [Key].
func (n *Network) Lookup(name string) (site int, found bool) {
	if site, found = n.Index(name); found {
		return site, true
	}
	key := Key(name)
	for site := range n.Len() {
		if Key(n.Name(site)) == key {
			return site, true
		}
	}
	return 0, false
}

package parse

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/caucus/caucus/internal/analysis/latency"
)

var camelHump = regexp.MustCompile(`(\p{Ll})(\p{Lu})`)

// words splits a header such as "avgRTT (ms)" into avg, rtt and ms.
func words(header string) []string {
	spaced := camelHump.ReplaceAllString(header[:min(len(header), longestName)], "$1 $2")
	return strings.FieldsFunc(strings.ToLower(spaced), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

// sense is a set of things that a header's words say about its column.
type sense uint16

const (
	saysUnit sense = 1 << iota
	saysDelay
	saysMean
	saysMedian
	saysAtypical // a delay, but not the typical one
	saysOther    // a quantity that is no delay and no name
	saysFrom
	saysTo
	saysName
	saysUnknown

	saysTypical = saysDelay | saysMean | saysMedian
)

func senseOf(header string) sense {
	var all sense
	for _, word := range words(header) {
		all |= senseOfWord(word)
	}
	return all
}

func senseOfWord(word string) sense {
	switch word {
	case "rtt", "rtts", "latency", "latencies", "delay", "delays", "ping", "pings", "roundtrip", "round", "trip", "owd", "latenz", "latence", "latencia":
		return saysDelay
	case "avg", "mean", "average", "averages", "avgrtt":
		return saysMean
	case "median", "med", "p50", "50", "50th":
		return saysMedian
	case "min", "max", "minimum", "maximum", "best", "worst", "std", "stddev", "stdev", "sd", "mdev", "dev", "deviation", "variance", "var", "jitter":
		return saysAtypical
	case "loss", "lost", "count", "samples", "sent", "rcvd", "received", "timestamp", "date", "ttl", "hops", "size", "bytes", "port",
		"bandwidth", "bw", "throughput", "capacity", "speed", "mbps", "gbps", "km", "miles", "distance", "price", "latitude", "longitude", "lon", "lng":
		return saysOther
	case "from", "src", "source", "origin", "sender", "sending", "von", "quelle", "origen":
		return saysFrom
	case "to", "dst", "dest", "destination", "target", "receiver", "receiving", "nach", "ziel", "destino":
		return saysTo
	case "name", "label", "site", "region", "city", "host", "hostname", "node":
		return saysName
	case "in", "time", "p", "percentile":
		return 0
	}
	if unitNamed(word) != 0 {
		return saysUnit
	}
	if _, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(word, "p"), "th")); err == nil && len(word) > 1 {
		return saysAtypical // p99
	}
	return saysUnknown
}

// typicality ranks a header by how surely it means the typical delay. Zero is "nothing says so".
func typicality(header string) int {
	s := senseOf(header)
	rank := int(s & (saysUnit | saysTypical))
	switch {
	case s&(saysAtypical|saysOther) != 0 || rank == 0:
		return 0
	case s&saysUnknown == 0 || s&saysDelay != 0:
		return rank + int(saysMedian)*2 // so that "rtt" beats "mean_cpu"
	}
	return rank
}

var errNoFigures = errors.New("no column holds figures; write each delay as a number, such as 12.5 or 12.5ms")

// choose picks the figures' column among those that are eligible.
func (r *reader) choose(headers []string, eligible func(column int) bool) (int, error) {
	var best []int
	var offered []string
	top := 0
	for c := range headers {
		if !eligible(c) {
			continue
		}
		offered = append(offered, columnName(headers, c))
		if r.wanted != "" && (latency.Key(r.wanted) == latency.Key(headers[c]) || r.wanted == strconv.Itoa(c+1)) {
			return c, nil
		}
		if rank := typicality(headers[c]); rank > top {
			best, top = []int{c}, rank
		} else if rank == top {
			best = append(best, c)
		}
	}
	switch {
	case offered == nil:
		return 0, errNoFigures
	case r.wanted != "":
		return 0, fmt.Errorf("no column of figures is named %s; give --column one of %s", quote(r.wanted), abridge(offered))
	case len(best) != 1 || senseOf(headers[best[0]])&saysOther != 0:
		return 0, fmt.Errorf("cannot tell which column holds the typical delay; give --column one of %s", abridge(offered))
	}
	return best[0], nil
}

// chooseAmong picks one of several tables or attributes by its name, which uses up --column.
func (r *reader) chooseAmong(names []string) (int, error) {
	chosen, err := r.choose(names, func(int) bool { return true })
	r.column, r.wanted = names[chosen], ""
	return chosen, err
}

// couldBeSite reports whether a label is none that programs give to fields and columns.
func couldBeSite(label string) bool {
	sense := senseOf(label)
	numbered := sense&saysName != 0 && strings.ContainsAny(label, "0123456789") || net.ParseIP(label) != nil
	return (sense&saysUnknown != 0 || numbered) && sense&(saysTypical|saysOther) == 0 && !isMetadata(label) &&
		!slices.Contains([]string{"data", "result", "results", "value", "values", "regions", "sites", "stats", "summary", "config"}, latency.Key(label))
}

func columnName(headers []string, column int) string {
	if headers[column] == "" {
		return strconv.Itoa(column + 1)
	}
	return quote(headers[column])
}

// namedEnds returns the columns whose headers say that they hold a pair's first site, and its second.
func namedEnds(headers []string) (from, to []int) {
	for c, header := range headers {
		switch s := senseOf(header); s &^ (saysName | saysUnknown) {
		case saysFrom:
			from = append(from, c)
		case saysTo:
			to = append(to, c)
		}
	}
	return from, to
}

// isSummary reports whether a label stands for a spreadsheet's totals or other extras, and not a site.
// Some of those words are also airport codes, so they count only where the other axis lacks them.
func isSummary(key string, onBothAxes bool) bool {
	totals := []string{"total", "totals", "grand total", "average", "mean", "median"}
	first, _, _ := strings.Cut(key, " ")
	return slices.Contains(totals, key) || !onBothAxes && (slices.Contains(totals, first) ||
		slices.Contains([]string{"sum", "avg", "min", "max", "all", "count", "id", "index", "#", "lat", "latitude", "longitude",
			"weight", "clients", "users", "share", "traffic"}, key))
}

// londonKey is London's code, and also the usual header of a longitude.
const londonKey = "lon"

// isLongitude reports whether a column's key means a longitude, which it does only in a table that has a latitude.
func isLongitude(key string, headers []string) bool {
	return key == londonKey && slices.ContainsFunc(headers, func(header string) bool { return latency.Key(header) == "lat" })
}

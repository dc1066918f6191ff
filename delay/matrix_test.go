package delay_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
)

// networkOf takes figures written as "a b 3ms".
func networkOf(t *testing.T, kind delay.Kind, names string, figures ...string) *delay.Network {
	t.Helper()
	network, err := delay.NewNetwork(kind, strings.Fields(names))
	if err != nil {
		t.Fatal(err)
	}
	for _, figure := range figures {
		words := strings.Fields(figure)
		from, _ := network.Index(words[0])
		to, _ := network.Index(words[1])
		duration, err := time.ParseDuration(words[2])
		if err != nil {
			t.Fatal(err)
		}
		network.Set(from, to, duration)
	}
	return network
}

func completed(t *testing.T, network *delay.Network) *delay.Matrix {
	t.Helper()
	matrix, err := network.Complete()
	if err != nil {
		t.Fatal(err)
	}
	return matrix
}

func TestDelaysFromAToC(t *testing.T) {
	for name, test := range map[string]struct {
		kind    delay.Kind
		figures []string
		want    string
	}{
		"a ping counts half each way":  {delay.Pings, []string{"a b 1s", "a c 10ms", "c a 30ms"}, "5ms out, 20ms in all"},
		"a ping stands against a path": {delay.Pings, []string{"a b 2ms", "b c 2ms", "c a 30ms"}, "15ms out, 30ms in all"},
		"a gap takes the path":         {delay.Pings, []string{"a b 100us", "b c 200us"}, "150µs out, 300µs in all"},
		"odd nanoseconds are kept":     {delay.Pings, []string{"a b 1ns", "b c 3ns"}, "2ns out, 4ns in all"},
		"a negative figure is a gap":   {delay.Pings, []string{"a b 2ms", "b c 2ms", "a c -5ms"}, "2ms out, 4ms in all"},
		"zero is a figure":             {delay.Pings, []string{"a b 2ms", "b c 2ms", "a c 0s"}, "0s out, 0s in all"},
		"a link yields to a path":      {delay.Links, []string{"a b 2ms", "b c 2ms", "a c 30ms", "c a 1ms"}, "4ms out, 5ms in all"},
	} {
		m := completed(t, networkOf(t, test.kind, "a b c", test.figures...))
		if got := fmt.Sprintf("%v out, %v in all", m.OneWay(0, 2), m.RoundTrip(0, 2)); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestACutLinkOnlyLengthensThePath(t *testing.T) {
	network := networkOf(t, delay.Pings, "a b c", "a b 10ms", "b a 10ms", "b c 20ms", "a c 25ms")
	network.Set(0, 1, -1)
	network.Set(1, 0, -1)
	if measured, missing := network.Pairs(); measured != 2 || missing != 1 {
		t.Errorf("%d pairs measured and %d missing", measured, missing)
	}
	two, err := completed(t, network).Only([]string{"b", "a"})
	if err != nil || two.RoundTrip(0, 1) != 45*time.Millisecond {
		t.Errorf("got %v and %v, want the path through c", two, err)
	}
}

func TestPiecesAreNamed(t *testing.T) {
	_, err := networkOf(t, delay.Links, "z n10 n2 y n1", "n10 n2 1ms", "n1 n2 1ms").Complete()
	if _, split := errors.AsType[*delay.SplitError](err); !split || !strings.Contains(err.Error(), `3 pieces with no path between them: {"n1", "n2", "n10"}, {"y"}, {"z"};`) {
		t.Errorf("got %v", err)
	}
	_, err = networkOf(t, delay.Links, "a b c d e f g h").Complete()
	if err == nil || !strings.Contains(err.Error(), `{"e"} and 3 more;`) {
		t.Errorf("got %v", err)
	}
}

func TestBadListsOfSites(t *testing.T) {
	for want, names := range map[string][]string{
		"at least one site": nil, `"a" is named twice`: {"a", "b", "a"}, "limit of 10000": make([]string, delay.MaxSites+1),
		`no site is named "mars-1"`: {"eu-west-1", "mars-1"},
	} {
		if _, err := delay.AWS().Only(names); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// obviousDoubled returns twice each one-way delay, by the definitions of the two kinds.
func obviousDoubled(network *delay.Network) [][]time.Duration {
	size := network.Len()
	shortest := make([][]time.Duration, size)
	for from := range size {
		shortest[from] = make([]time.Duration, size)
		for to := range size {
			figure, measured := network.Figure(from, to)
			if !measured && from != to {
				figure = 1000 * time.Hour
			}
			shortest[from][to] = figure
		}
	}
	for via := range size {
		for from := range size {
			for to := range size {
				shortest[from][to] = min(shortest[from][to], shortest[from][via]+shortest[via][to])
			}
		}
	}
	for from := range size {
		for to := range size {
			if figure, measured := network.Figure(from, to); network.Kind() == delay.Links {
				shortest[from][to] *= 2
			} else if measured {
				shortest[from][to] = figure
			}
		}
	}
	return shortest
}

func TestCompleteMatchesTheDefinitions(t *testing.T) {
	for seed := range uint64(48) {
		random := rand.New(rand.NewPCG(seed, 0))
		size := []int{1, 2, 5, 9, 30, 140}[seed%6]
		network := networkOf(t, delay.Kind(random.IntN(2)), strings.Trim(fmt.Sprint(random.Perm(size)), "[]"))
		share, bothWays := random.Float64(), random.IntN(2) == 0
		for from := range size {
			for to := range size {
				if to == from+1 || random.Float64() < share && (bothWays || from < to) {
					network.Set(from, to, time.Duration(random.IntN(1000)))
				}
			}
		}
		matrix, doubled := completed(t, network), obviousDoubled(network)
		for from := range size {
			outs, trips := matrix.OneWays(nil, from), matrix.RoundTrips(nil, from)
			for to := range size {
				out, trip := doubled[from][to]/2, (doubled[from][to]+doubled[to][from])/2
				if matrix.OneWay(from, to) != out || matrix.RoundTrip(from, to) != trip || outs[to] != int64(out) || trips[to] != int64(trip) {
					t.Fatalf("seed %d: from %d to %d should take %v, and %v there and back", seed, from, to, out, trip)
				}
			}
		}
	}
}

func TestNaturalOrder(t *testing.T) {
	ordered := []string{"", "1", "02", "2", "10", "99999999999999999999999", "B", "a", "a-1", "a1", "a01b", "a2", "a2b9", "a2b10", "a10", "ab"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got, want := delay.CompareNames(a, b), slices.Compare([]int{i}, []int{j}); got != want {
				t.Errorf("CompareNames(%q, %q) = %d, want %d", a, b, got, want)
			}
		}
	}
}

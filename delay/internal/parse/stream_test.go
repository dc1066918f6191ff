package parse

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// watched is a long file that is never held whole, and notes the memory in use halfway through and at its end.
type watched struct {
	block string
	times int
	rest  string
	heap  []int64
}

const blocks = 20 // of a mebibyte

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (w *watched) Read(buffer []byte) (int, error) {
	if w.rest == "" {
		if w.times == blocks/2 || w.times == 0 {
			w.heap = append(w.heap, liveHeap())
		}
		if w.times == 0 {
			return 0, io.EOF
		}
		w.rest, w.times = w.block, w.times-1
	}
	n := copy(buffer, w.rest)
	w.rest = w.rest[n:]
	return n, nil
}

func readAll(text io.Reader) (*Result, error) {
	parser := Parser{Options: Options{MaxBytes: 1 << 30, MostHeld: 1 << 20}}
	if _, err := parser.Read(Input{Text: text, Site: "a"}); err != nil {
		return nil, err
	}
	return parser.Finish()
}

func TestMemoryFollowsTheSitesAndNotTheFile(t *testing.T) {
	remark := strings.Repeat("x", 900)
	for name, format := range map[string]struct{ start, item, end string }{
		"edge list":  {"from,to,rtt,note\n", "a,b,7,\"" + remark + "\nmore\"\n", ""},
		"JSON Lines": {"", `{"from": "a", "to": "b", "rtt": 7, "note": "` + remark + "\"}\n", ""},
		"JSON":       {`{"reply": {"data": [`, `{"from": "a", "to": "b", "rtt": 7, "note": "` + remark + `"},`, `{"from": "a", "to": "b", "rtt": 7}]}, "unit": "ms"}`},
		"ping":       {"PING b (10.0.0.2): 56 data bytes\n", "64 bytes from " + remark + ": time=7 ms\n", ""},
		"GraphML": {
			`<graphml><key id="d" attr.name="delay"/><graph><node id="a"/><node id="b"/>`,
			`<edge source="a" target="b" id="` + remark + `"><data key="d">7</data></edge>`, "</graph></graphml>",
		},
	} {
		file := &watched{block: strings.Repeat(format.item, 1<<20/len(format.item)), times: blocks}
		found, err := readAll(io.MultiReader(strings.NewReader(format.start), file, strings.NewReader(format.end)))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if figure, _ := found.Network.Figure(0, 1); figure != 7*time.Millisecond || file.heap[1]-file.heap[0] > blocks<<20/5 {
			t.Errorf("%s: read %v with %d MiB more in use", name, figure, (file.heap[1]-file.heap[0])>>20)
		}
	}
}

func TestASparseNetworkTakesLittleMemory(t *testing.T) {
	var chain strings.Builder
	for site := range 9999 {
		fmt.Fprintf(&chain, "n%d,n%d,1\n", site, site+1)
	}
	before := liveHeap()
	found, err := readAll(strings.NewReader(chain.String()))
	if after := liveHeap(); err != nil || after > before+20<<20 || found.Network.Len() != 10_000 {
		t.Errorf("the heap grew from %d to %d MiB; error %v", before>>20, after>>20, err)
	}
}

func TestFaultsFarIntoAStreamAreFound(t *testing.T) {
	records := strings.Repeat(`{"from": "a", "to": "b", "rtt": 7},`, 40_000)
	for text, want := range map[string]string{
		strings.Repeat("a,b,7\n", 300_000) + "a,b,slow\n":    `line 300001: "slow"`,
		"a,b,7\n" + strings.Repeat("1 ", 3<<20):              "over 4 MiB",
		strings.ReplaceAll(records, "},", "}\n") + "{oops\n": "line 40001: invalid character",
		"[" + records + "{oops}]":                            "record 40001 is not valid JSON",
		"[" + records + `{"from": "a", "to": "b"}`:           "it is cut short",
		"[" + records: "not valid JSON",
		`{"data": [` + records + `{"from": "a", "to": "b"}], "unit": "seconds"}`: "put the unit first",
	} {
		if _, err := readAll(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestALongSeriesKeepsItsMedianInAnyOrder(t *testing.T) {
	const seed, room = 1, 512
	random := rand.New(rand.NewPCG(seed, 0))
	for different, tolerance := range map[int64]time.Duration{room: 0, 20_000_000: 40 * time.Microsecond} {
		figures := make([]time.Duration, 20_001)
		for i := range figures {
			figures[i] = 10*time.Millisecond + time.Duration(random.Int64N(different))
		}
		median := func() time.Duration {
			var all series
			for _, figure := range figures {
				all.add(figure, room)
			}
			if len(all.runs) > 2*room {
				t.Errorf("seed %d: %d figures are kept", seed, len(all.runs))
			}
			return all.median(room)
		}
		shuffled := median()
		slices.Sort(figures)
		if want := figures[len(figures)/2]; shuffled != median() || (shuffled-want).Abs() > tolerance {
			t.Errorf("seed %d: got %v shuffled and %v sorted, want %v", seed, shuffled, median(), want)
		}
	}
}

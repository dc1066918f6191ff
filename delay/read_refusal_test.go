package delay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"unicode"

	"github.com/caucus/caucus/delay"
)

// refusals maps a file to a part of the message that it must get.
func refusals() map[string]string {
	return map[string]string{
		" \n":                                                   "empty",
		"PK\x03\x04\x14\x00":                                    "save the sheet as CSV",
		"\xd0\xcf\x11\xe0\xa1\xb1":                              "save the sheet as CSV",
		"\x1f\x8b\x08\x00":                                      "unpack it",
		"a\x00,\x00b\x00":                                       "not UTF-8",
		"a,Z\xfcrich,4\n":                                       `line 1: the name "Z\xfcrich" is not UTF-8`,
		"a,\x1b[31mb,4\n":                                       "terminal codes",
		"a," + strings.Repeat("b", 300) + ",4\n":                "limit of 256 bytes",
		"Dear reader,\nthis is a letter.\n":                     "no rows of figures",
		"from,to,rtt\n":                                         "no rows",
		"a,b,0\nb,c,-1\n":                                       "no figure between two sites",
		"a,b,4\nb,c,5\n\nc,a,about 7\n":                         `line 4: "about 7" is not a figure`,
		"a,b,about 7\nb,c,5\nc,a,6\n":                           `line 1: "about 7" is not a figure`,
		",a,b,Zurich\na,0,1,2\nb,1,0,3\nZuerich,2,3,0\n":        `row "Zuerich" and the column "Zurich"`,
		"x,a,b\na,0,1\nb,1,0\ny,c,d\na,5,6\n":                   "line 5: line 4 above it looks like the header",
		"from,to,rtt\nNaN,b,4\n":                                "line 2: a figure has no site's name",
		"us east eu west 70\nus east us west 60\n":              "line 1: it has more than two words",
		"a,b,12.5 ± 0.3\nb,c,3 ± 1\n":                           "line 1: it is no matrix",
		"a;b;900\nb;c;1.234\n":                                  `"1.234" could mark decimals or thousands`,
		"a,b,4\nb,,5\n":                                         "line 2: a figure has no site's name",
		"a,b,4\nb,c,1e99\n":                                     `line 2: "1e99" is over the limit`,
		"from,to,rtt\na,b,12,5\n":                               "line 2: it has 4 cells where 3",
		"a b 4\nNew York b 5\nb c 6\n":                          "line 2: it has 4 cells where 3",
		"a\tb\t1,234\nb\tc\t900\n":                              `"1,234" could mark decimals or thousands`,
		"a;b;12,5\nb;c;1.234\n":                                 "use one mark throughout",
		"from,to,min,max\na,b,1,2\n":                            `give --column one of "min", "max"`,
		"from,to,rtt_v4,rtt_v6\na,b,1,2\n":                      `give --column one of "rtt_v4", "rtt_v6"`,
		"from,to,bandwidth\na,b,100\n":                          `give --column one of "bandwidth"`,
		"a b 1 2\nb c 1 2\n":                                    "give --column one of 3, 4",
		"1 2 5 9\n1 3 6 9\n2 3 7 9\n":                           "give --column one of 3, 4",
		"from,to,rtt,unit\na,b,1,km\n":                          `"km" is no unit of time`,
		",a,b,c\na,0,1,2\nb,1,0,#REF!\nc,2,3,0\n":               `line 3: column "c": "#REF!" is not a figure`,
		",a,b,c\na,0,1,2\nb,1,0,3\nc,3\n":                       "line 4: it has 2 cells where 4",
		"a b c\na 0 1 2\nb 1 3\nc 2 3 0\n":                      "line 3: it has 3 cells where 4",
		",a,b\na,0,12,5\nb,12,5,0\n":                            "line 2: it has 4 cells where 3",
		",a,A,b\na,0,1,2\nA,1,0,3\nb,2,3,0\n":                   `"a" and "A" would be one site`,
		",VA,OR\nVirginia,0,60\nOregon,60,0\n":                  "make the labels match",
		"city,lat,lon\nOslo,59.9,10.7\nRome,41.9,1":             "make the labels match",
		"0 1.5 2 3\n1.5 0 4 5\n2 4 0 6\n":                       "3 rows and 4 columns",
		"{\"a\": {\"b\": 1,\n}}":                                "line 2: invalid character '}'",
		"[\"a\", \"b\", 1]\n[oops\n[\n":                         "line 2: invalid character 'o'",
		`{"a": {"b": "slow"}, "b": {"a": 1}}`:                   `from "a" to "b": "slow" is not a figure`,
		`{"data": {"oslo": 12, "rome": 30}}`:                    "no latencies between named sites",
		`{"oslo": {"min": 12, "avg": 30}}`:                      "no latencies between named sites",
		strings.Repeat("[", 20_000):                             "exceeded max depth",
		"<html><table></table></html>":                          "not GraphML",
		"a:\n  b: 3\n  c: 4\nb:\n  c: 5\n":                      "looks like YAML",
		"links:\n- from: a\n  to: b\n  rtt: 3\n":                "looks like YAML",
		"a: {b: 3, c: 4}\nb: {c: 5}\n":                          "looks like YAML",
		"graph [\n  node [\n    id 0\n  ]\n]\n":                 "looks like GML",
		"graph G {\n  a -- b [weight=3];\n}\n":                  "looks like Graphviz DOT",
		"kind,nodes,trials\nbig,6,1.5\nbig,9,2.5\nbig,12,3.5\n": "make the labels match",
		`[{"name": "poll", "scores": {"ann": 3, "bob": 4}}]`:    "no latencies between named sites",
		graphML("", "<hyperedge/>"):                             "hyperedge is not supported",
		"PING b (10.0.0.2) 56(84) bytes of data.\n":             "give it as SITE=FILE",
		"<graphml>\n<graph></graphml>":                          "line 2",
		graphML("", edgeAB("d", "1")):                           "no delay and its nodes no latitude",
		graphML("", `<edge source="a" target="b"/>`):            `"a", which is no node`,
		graphML("", `<node id="a"/><node id="a"/>`):             "declared twice",
	}
}

func TestReadRefusesWhatIsAmbiguous(t *testing.T) {
	for text, want := range refusals() {
		network, _, err := delay.Read(strings.NewReader(text), delay.ReadOptions{})
		if err == nil {
			t.Errorf("%.80q was read as %s, want %q", text, figures(network), want)
		} else if !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: %v, want %q", text, err, want)
		}
	}
}

func TestReadRefusesTooManySites(t *testing.T) {
	repeat := func(format string) string {
		var text strings.Builder
		for site := range delay.MaxSites + 1 {
			fmt.Fprintf(&text, format, site)
		}
		return text.String()
	}
	for format, text := range map[string]string{
		"edge list":  repeat("n0,n%d,1\n"),
		"matrix":     repeat(",n%d") + "\nn0" + repeat(",%d"),
		"no labels":  repeat("%d ") + "\n" + repeat("%d "),
		"a long row": repeat("%d 1 1 "),
		"JSON":       "{" + repeat(`"n%d": {"n0": 1},`) + `"n": {}}`,
		"GraphML":    graphML("", repeat(`<node id="%d"/>`)),
	} {
		if _, _, err := delay.Read(strings.NewReader(text), delay.ReadOptions{}); err == nil || !strings.Contains(err.Error(), "limit of 10000") {
			t.Errorf("%s: %v, want the limit named", format, err)
		}
	}
}

func TestReadFileRefusesAHugeFileUnread(t *testing.T) {
	path := filepath.Join(t.TempDir(), "huge.csv")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, delay.MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	// Had it been read, its zero bytes would have drawn another message.
	if _, _, err := delay.ReadFile(path, delay.ReadOptions{}); err == nil || !strings.Contains(err.Error(), "huge.csv: it is over the limit of 1024 MiB") {
		t.Errorf("got %v, want the file and the limit named", err)
	}
}

// FuzzRead checks that any input gives one printable line or a usable network.
func FuzzRead(f *testing.F) {
	for _, files := range []map[string]string{matrices(), edgeLists(), jsonFiles(), numberedFiles(), graphs()} {
		for text := range maps.Values(files) {
			f.Add(text, "")
		}
	}
	for text := range refusals() {
		f.Add(text[:min(len(text), 300)], "max")
	}
	f.Fuzz(checkAnyInput)
}

func checkAnyInput(t *testing.T, text, column string) {
	defer func() {
		if problem := recover(); problem != nil {
			t.Errorf("panic: %v\n%s", problem, debug.Stack())
		}
	}()
	network, reading, err := delay.Read(strings.NewReader(text), delay.ReadOptions{Column: column})
	shown := reading.Notes
	if err != nil {
		shown = append(shown, err.Error())
	} else {
		shown = append(shown, network.Names()...)
		if measured, _ := network.Pairs(); measured == 0 {
			t.Error("a network with no figure was accepted")
		}
	}
	for _, line := range shown {
		if line == "" || len(line) > 8000 || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("%q is not one printable line", line)
		}
	}
}

// Bytes mutated at random seldom make a table, so this builds tables and JSON out of telling cells.
func TestReadSurvivesRandomTables(t *testing.T) {
	const seed = 1
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	for range 20_000 {
		separator, asJSON := pick(",", " ", "\t", "|", "  "), random.IntN(3) == 0
		rows := make([]string, 1+random.IntN(5))
		width, slope := 1+random.IntN(5), random.IntN(3)-1
		for r := range rows {
			cells := make([]string, max(width+slope*r, 0))
			for c := range cells {
				cells[c] = pick("", "0", "0", "1", "2", "3", "4.5", "a", "b", "c", "from", "to", "ms", "N/A", "Total", "#")
				if asJSON {
					cells[c] = fmt.Sprintf(`%q:%s`, cells[c], pick("0", "1", `"a"`, `""`, "null", "{}", "[]", "[[]]", `{"a":1}`, `[{"to":"a","ms":1}]`, "[[0,1],[1,0]]"))
				}
			}
			if rows[r] = strings.Join(cells, separator); asJSON {
				rows[r] = "{" + strings.Join(cells, ",") + "}"
			}
		}
		if checkAnyInput(t, strings.Join(rows, "\n"), ""); t.Failed() {
			t.Fatalf("seed %d: %q", seed, rows)
		}
	}
}

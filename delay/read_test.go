package delay_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
)

// figures lists a network's pairs in milliseconds, in an order that the file's does not affect.
// A pair that differs by direction is listed as "out/back".
func figures(network *delay.Network) string {
	names := slices.SortedFunc(slices.Values(network.Names()), delay.CompareNames)
	var pairs []string
	for i, from := range names {
		for _, to := range names[i+1:] {
			a, _ := network.Index(from)
			b, _ := network.Index(to)
			out, measured := network.Figure(a, b)
			if !measured {
				continue
			}
			pair := fmt.Sprintf("%s-%s=%v", from, to, float64(out)/float64(time.Millisecond))
			if back, _ := network.Figure(b, a); back != out {
				pair += fmt.Sprintf("/%v", float64(back)/float64(time.Millisecond))
			}
			pairs = append(pairs, pair)
		}
	}
	return fmt.Sprintf("%d: %s", len(names), strings.Join(pairs, " "))
}

func expectFigures(t *testing.T, files map[string]string, want string) {
	t.Helper()
	for name, text := range files {
		network, _, err := delay.Read(strings.NewReader(text), delay.ReadOptions{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := figures(network); got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
}

const (
	abc      = "3: a-b=12.5 a-c=30 b-c=7"
	numbered = "3: 1-2=12.5 1-3=30 2-3=7"
)

func matrices() map[string]string {
	return map[string]string{
		"plain":                  ",a,b,c\na,0,12.5,30\nb,12.5,0,7\nc,30,7,0\n",
		"rows in another order":  "Source,a,b,c\nc,30,7,\na,,12.5,30\nb,12.5,,7\n",
		"labels last":            "c,b,a,\n30,12.5,0,a\n7,0,12.5,b\n0,7,30,c\n",
		"labels second":          "id,site,a,b,c\n1,a,0,12.5,30\n2,b,12.5,0,7\n3,c,30,7,0\n",
		"different sets":         ",a,b\nb,12.5,\nc,30,7\n",
		"semicolons":             "sep=;\r\n;a;b;c\r\na;0;12,5;30\r\nb;12,5;0;7\r\nc;30;7;0\r\n;;;\r\n",
		"quoted commas":          ",a,b,c\na,0,\"12,5\",30\nb,\"12,5\",0,7\nc,30,7,0\n",
		"old Mac line ends":      ",a,b,c\ra,0,12.5,30\rb,12.5,0,7\rc,30,7,0\r",
		"byte-order mark":        "\ufeffx,a,b,c\na,0,12.5,30\nb,12.5,0,7\nc,30,7,0",
		"trailing commas":        ",a,b,c,\na,0,12.5,30,\nb,0,0,7,\nc,-1,N/A,0,\n",
		"titles and footnotes":   "Pings in US regions,,,\nYear,2024,,\n,,,\n,a,b,c\na,0,12.5,30\n,,,\nb,12.5,0,7\nc,30,7,0\nTaken at noon,,,\n,,by a script,\n",
		"totals and remarks":     ",a,b,c,Average RTT,Remarks\na,0,12.5,30,21,ok\nb,12.5,0,7,9,\nc,30,7,0,18,new\nTotal,42.5,19.5,37,,\n",
		"other letter case":      ",A,B,C\na,0,12.5,30\nb,12.5,0,7\nc,30,7,0\n",
		"spaces, no corner":      "    a    b   c\na   0 12.5  30\nb 12.5   0   7\nc  30    7   0\n",
		"corner of words":        "from / to a b c\na 0 12.5 30\nb 12.5 0 7\nc 30 7 0\n",
		"from R":                 "\"a\" \"b\" \"c\"\n\"a\" NA 12.5 30\n\"b\" 12.5 NA 7\n\"c\" 30 7 NA\n",
		"Markdown":               "# Pings\n\nSome 3 sites.\n\n| | **a** | b | c |\n|:--|--:|--|--|\n| **a** | - | 12.5 ms | 30ms |\n| b | 12.5 | - | 7 |\n| c | | | |\n",
		"several tables":         "## West\n\n| Source | a |\n|--|--|\n| a | |\n| b | 12.5 |\n| c | 30 |\n\n## East\n\n| Source | c | b |\n|--|--|--|\n| a | 30 | 12.5 |\n| b | 7 | |\n",
		"a row with no figure":   ",a,b,c\na,0,12.5,30\nd,N/A,N/A,N/A\nb,12.5,0,7\nc,30,7,0\n",
		"spaces round quotes":    "\"\" , \"a\" , \"b\",\"c\" \n\"a\" , 0, 12.5, 30\n\"b\", 12.5, 0, 7\nc, 30, 7, 0\n",
		"a stray quote":          "\"Pings, on a 5\" screen\n,a,b,c\na,0,12.5,30\nb,12.5,0,7\nc,30,7,0\n",
		"bounds on the diagonal": ",a,b,c\na,<1,12.5,30\nb,12.5,<1,7\nc,30,7,<1\n",
		"code fence":             "```csv\n,a,b,c\na,0,12.5,30\nb,12.5,0,7\nc,30,7,0\n```\n",
		"lower triangle":         ",a,b,c\na,0\nb,12.5,0\nc,30,7,0\n",
		"strict lower triangle":  "a b c\na\nb 12.5\nc 30 7\n",
		"upper triangle":         "a b c\na 0 12.5 30\nb 0 7\nc 0\n",
		"strict upper triangle":  "a b c\na 12.5 30\nb 7\n",
		"blank triangle":         "\ta\tb\tc\na\t\t12.5\t30\nb\t\t\t7\nc\t\t\t\n",
		"header alone":           "a,b,c\n0,12.5,30\n12.5,0,7\n30,7,0\n",
		"row labels alone":       "a 0 12.5 30\nb 12.5 0 7\nc 30 7 0\n",
		"PHYLIP":                 "3\na 0 12.5 30\nb 12.5 0 7\nc 30 7 0\n",
		"unit in the title":      "Round trips in microseconds\n,a,b,c\na,0,12500,30000\nb,12500,0,7000\nc,30000,7000,0\n",
		"unit in the corner":     "RTT (s),a,b,c\na,0,0.0125,0.03\nb,0.0125,0,0.007\nc,0.03,0.007,0\n",
		"unit in the labels":     ",a (us),b (ms),c (s)\na,0,12.5,0.03\nb,12500,0,0.007\nc,30000,7,0\n",
		"row of units":           ",a,b,c\n,us,us,us\na,0,12500,30000\nb,12500,0,7000\nc,30000,7000,0\n",
	}
}

func edgeLists() map[string]string {
	return map[string]string{
		"plain":                  "from,to,rtt\na,b,12.5\na,c,30\nb,c,7\n",
		"no header":              "a b 12.5ms\na a 0ms\na c 30 ms\nb\tc\t0.007s\n",
		"no header, commas":      "a,b,12.5\nb,c,7\nc,a,30\n",
		"unmeasured first":       "b,a,N/A\na,b,12.5\nb,c,7\nc,a,30\n",
		"spaces, decimal comma":  "a b 12,5\na c 30,0\nb c 7,0\n",
		"unknown headers":        "u;v;w\na;b;12,5\na;c;30\nb;c;7\n",
		"columns in any order":   "std,MEAN,Dst,Src\n1,12.5,b,a\n1,30,c,a\n2,7,c,b\n",
		"ping's summary":         "source,destination,timestamp,min,avg,max,mdev\na,b,2020-07-19 00:00:00,1,12.5,99,2\na,c,2020-07-19 00:00:00,1,30,99,2\nb,c,2020-07-19 00:00:00,1,7,99,2\n",
		"percentiles":            "site_a,site_b,p99,p50,loss_avg\na,b,99,12.5,0\na,c,99,30,0\nb,c,99,7,0\n",
		"several sites' columns": "src_cloud,src_region,dst_cloud,dst_region,avg_mbps,avg_rtt\nx,a,y,b,1,12.5\nx,a,y,c,1,30\nx,b,y,c,1,7\n",
		"senders and receivers":  "sending_region,receiving_region,milliseconds\na,b,12.5\na,c,30\nb,c,7\n",
		"median of repeats":      "a,b,900\na,b,12\na,b,13\na,b,1\na,b,0\na,c,30\nb,c,7\nb,c,1\nb,c,8\n",
		"unit in the header":     "from,to,latencyUs\na,b,12500\na,c,30000\nb,c,7ms\n",
		"unit in a column":       "from,to,value,unit\na,b,12.5,ms\na,c,0.03,s\nb,c,7000,µs\n",
		"row of units":           "from,to,rtt\n,,s\na,b,1.25e-2\na,c,.03\nb,c,0.007\n",
		"header in a comment":    "# made by hand\n# src dst rtt_us loss\na b 12500 0\na c 30000 0\n# a c 1 1\nb c 7000 0\n",
		"title with a number":    "Report 2024\nfrom to rtt (ms)\na b 12.5\na c 30\nb c 7\n",
		"title with from and to": "Pings from site to site\nsrc dst rtt us\na b 12500\na c 30000\nb c 7000\n",
		"R's own headers":        "V1,V2,V3\na,b,12.5\na,c,30\nb,c,7\n",
		"arrows":                 "a -> b: 12.5ms\na -> c: 30ms\nb -> c: 7ms\n",
		"title, no header":       "Samples,100\na,b,12.5\na,c,30\nb,c,7\n",
		"two files joined":       "from,to,rtt\na,b,12.5\nfrom,to,rtt\na,c,30\nb,c,7\nTotal,,49.5\nEnd of report\n",
		"psql":                   " src | dst | rtt\n-----+-----+-----\n a | b | 12.5\n a | c | 30\n b | c | 7\n(3 rows)\n",
		"break in a cell":        "from,to,rtt,note\na,b,12.5,\"one\ntwo, \"\"2\"\"\"\na,c,30,\nb,c,7,\n",
		"one stray spelling":     "a,b,12.5\na,c,30\nb,c,7\nA.,a,0\n",
	}
}

func jsonFiles() map[string]string {
	return map[string]string{
		"nested":             `{"a": {"a": 1, "b": 12.5, "c": "30 ms"}, "b": {"c": 7, "a": null}}`,
		"under keys":         `{"metadata": {"unit": "seconds"}, "reply": {"data": {"a": {"b": 0.0125, "c": 0.03}, "b": {"c": 0.007}}}}`,
		"beside other data":  `{"date": "today", "a": {"b": 12.5, "c": 30}, "b": {"c": 7}, "meta": {"runs": 3}}`,
		"statistics":         `{"a": {"b": {"min": 1, "avg": 12.5}, "c": {"avg": 30, "min": 1}}, "b": {"c": {"min": 1, "avg": 7}}}`,
		"samples":            `{"a": {"b": [12, 13], "c": [30]}, "b": {"c": [1, 7, 90]}}`,
		"several tables":     `{"p99": {"a": {"b": 99}, "b": {"c": 99}}, "p50_us": {"a": {"b": 12500, "c": 30000}, "b": {"c": 7000}}}`,
		"records":            `[{"from": "a", "to": "b", "rtt": 12.5}, {"rtt": 30, "to": "c", "from": "a"}, {"from": "b", "to": "c", "rtt": 7, "ok": true}]`,
		"inner objects":      `[{"src": {"name": "a"}, "dst": {"name": "b"}, "rtt": {"max": 99, "mean": 12.5}}, {"src": {"name": "a"}, "dst": {"name": "c"}, "rtt": {"mean": 30}}, {"src": {"name": "b"}, "dst": {"name": "c"}, "rtt": {"mean": 7}}]`,
		"maps of peers":      `[{"from": "a", "rtts": {"b": 12.5, "c": 30}}, {"from": "b", "rtts": {"a": 12.5, "c": 7}}]`,
		"maps beside others": `{"data": [{"id": "a", "zone": "z", "geo": {"lat": 1, "lon": 2}, "loss": {"b": 9}, "rtt_us": {"b": 12500, "c": 30000}}, {"id": "b", "zone": "z", "rtt_us": {"c": 7000}}]}`,
		"maps of statistics": "{\"host\": \"a\", \"to\": {\"b\": {\"min\": 1, \"avg\": 12.5}, \"c\": {\"avg\": 30}}}\n{\"host\": \"b\", \"to\": {\"c\": {\"avg\": 7}}}",
		"maps of samples":    `[{"site": "a", "peers": {"b": [12, 13], "c": "30ms"}}, {"site": "b", "peers": {"c": 7, "a": null}}]`,
		"maps under sites":   `{"a": {"ip": "x", "rtts": {"b": 12.5, "c": 30}}, "b": {"ip": "y", "rtts": {"c": 7}}}`,
		"lines":              "{\"from\": \"a\", \"to\": \"b\", \"ms\": 12.5}\n{\"from\": \"a\", \"to\": \"c\", \"ms\": 30}\r\n\n{\"from\": \"b\", \"to\": \"c\", \"ms\": 7}\n",
		"lists of peers":     `[{"region": "a", "averages": [{"regionTo": "b", "average": 12.5}, {"regionTo": "c", "average": 30}]}, {"region": "b", "averages": [{"regionTo": "c", "average": 7}]}]`,
		"peers by site":      `{"a": [{"to": "b", "rtt": 12.5}, {"to": "c", "rtt": 30}], "b": [{"to": "c", "rtt": 7}]}`,
		"nodes and links":    `{"nodes": [{"id": "a", "lat": 1, "lon": 2}], "links": [{"source": "a", "target": "b", "delay": 12.5}, {"source": "a", "target": "c", "delay": 30}, {"source": "b", "target": "c", "delay": 7}]}`,
		"probe results":      `[{"prb_id": 7, "from": "a", "src_addr": "lan", "dst_addr": "b", "min": 1, "avg": 12.5, "sent": 3, "result": [{"rtt": 1}]}, {"from": "a", "dst_addr": "c", "avg": 30}, {"from": "b", "dst_addr": "c", "avg": 7}, {"from": "c", "dst_addr": "a", "avg": -1}]`,
		"triples":            `[["a", "b", 12.5], ["a", "c", 30], ["b", "c", 7]]`,
		"labelled arrays":    `{"regions": ["a", "b", "c"], "rtt": [[0, 12.5, 30], [12.5, 0, 7], [30, 7, null]]}`,
		"rows as records":    `[{"site": "a", "a": 0, "b": 12.5, "c": 30}, {"site": "b", "a": 12.5, "b": 0, "c": 7}, {"site": "c", "a": 30, "b": 7, "c": 0}]`,
		"from pandas":        `{"columns": ["a", "b", "c"], "index": ["c", "a", "b"], "data": [[30, 7, 0], [0, 12.5, 30], [12.5, 0, 7]]}`,
	}
}

func numberedFiles() map[string]string {
	return map[string]string{
		"no labels":             "0\t12.5\t30\n12.5\t0\t7\n30\t7\t0\n",
		"from NumPy":            "# rtt\n0.0e+00 1.25e+01 3.0e+01\n1.25e+01 0.0e+00 7.0e+00\n3.0e+01 7.0e+00 0.0e+00\n",
		"size first":            "3\n0 12.5 30\n12.5 0 7\n30 7 0\n",
		"blank diagonal":        ",12.5,30\n12.5,,7\n30,7,\n",
		"lower triangle":        "0\n12.5 0\n30 7 0\n",
		"strict lower triangle": "12.5\n30 7\n",
		"upper triangle":        "0 12.5 30\n0 7\n0\n",
		"strict upper triangle": "12.5 30\n7\n",
		"numbered labels":       ",1,2,3\n3,30,7,0\n1,0,12.5,30\n2,12.5,0,7\n",
		"numbered, with corner": "node,3,1,2\n3,0,30,7\n1,30,0,12.5\n2,7,12.5,0\n",
		"numbered, no corner":   "1 2 3\n1 0 12.5 30\n2 12.5 0 7\n3 30 7 0\n",
		"numbered header alone": "1,2,3\n0,12.5,30\n12.5,0,7\n30,7,0\n",
		"edges from NumPy":      "1.0e+00 2.0e+00 1.25e+01\n1.0 3.0 30\n2 3 7\n",
		"JSON maps of peers":    `[{"id": 1, "peers": {"2": 12.5, "3": 30}}, {"id": 2, "peers": {"3": 7}}]`,
		"three edges":           "1 2 12.5\n1 3 30\n2 3 7\n",
		"edges under a header":  "i,j,rtt\n1,2,12.5\n1,3,30\n2,3,7\n",
		"edges under a count":   "3 3\n1 2 12.5\n1 3 30\n2 3 7\n",
		"edges with an index":   ",source,target,weight\n0,1,2,12.5\n1,1,3,30\n2,2,3,7\n",
		"JSON arrays":           "[[0, 12.5, 30],\n[12.5, 0, 7],\n[30, 7, 0]]",
	}
}

func TestReadMatrices(t *testing.T)      { expectFigures(t, matrices(), abc) }
func TestReadEdgeLists(t *testing.T)     { expectFigures(t, edgeLists(), abc) }
func TestReadJSON(t *testing.T)          { expectFigures(t, jsonFiles(), abc) }
func TestReadNumberedSites(t *testing.T) { expectFigures(t, numberedFiles(), numbered) }

func TestReadTablesOfDifferentSites(t *testing.T) {
	expectFigures(t, map[string]string{
		"Markdown":       "| ms | a | b |\n|--|--|--|\n| a | | 4 |\n| b | 4 | |\n\n| ms | x | y | z |\n|--|--|--|--|\n| x | | 2 | 3 |\n| y | 2 | | |\n",
		"blank corner":   ",a,b\na,0,4\nb,4,0\n\nSecond site\n,x,y,z\nx,0,2,3\ny,2,0,\n",
		"blank at first": "ms,a,b\na,0,4\nb,4,0\nms,x,y,z\nx,,,\ny,2,,\nz,3,,\n",
		"spaces":         "ms a b\na 0 4\nb 4 0\n\nms x y z\nx 0 2 3\ny 2 0 -\n",
		"no corner":      "a b\na 0 4\nb 4 0\n\nx y z\nx 0 2 3\ny 2 0 -\n",
		"another unit":   "site,a,b\na,0,4\nb,4,0\n# in microseconds\nsite,x,y,z\nx,0,2000,3000\n",
		"narrower":       "ms,x,y,z\nx,0,2,3\ny,2,0,\nms,a,b,\na,0,4,\nb,4,0,\n",
	}, "5: a-b=4 x-y=2 x-z=3")
	expectFigures(t, map[string]string{"numbered": "node,1,2\n1,0,4\n2,4,0\nnode,3,4\n3,0,2\n4,2,0\n"}, "4: 1-2=4 3-4=2")
}

func TestReadATableOfClients(t *testing.T) {
	for _, text := range []string{
		"client,a,b\nx,1,2\ny,3,\nz,5,6\n", "b,a,client\n2,1,x\n,3,y\n6,5,z\n", "a b\nx 1 2\ny 3 -\nz 5 6\n",
		"| | a (ms) | b (ms) | Notes |\n|--|--|--|--|\n| x | 1 | 2 | new |\n| y | 3 | | |\n| z | 5 | 6 | |\n",
	} {
		expectFigures(t, map[string]string{text: text}, "5: a-x=1 a-y=3 a-z=5 b-x=2 b-z=6")
		if _, reading, _ := delay.Read(strings.NewReader(text), delay.ReadOptions{}); fmt.Sprint(reading.Clients) != "[x y z]" {
			t.Errorf("%q has the clients %q", text, reading.Clients)
		}
	}
}

func TestReadTellsLondonFromLongitude(t *testing.T) {
	expectFigures(t, map[string]string{
		"a candidate":        "client,LON,FRA\noslo,1,2\n",
		"a column, no row":   ",oslo,FRA,LON\noslo,0,2,1\n",
		"rows, with no twin": ",oslo\noslo,0\nLON,1\nFRA,2\n",
	}, "3: FRA-oslo=2 LON-oslo=1")
	expectFigures(t, map[string]string{"numbered": "client,lon-1,fra-1\noslo,1,2\n"}, "3: fra-1-oslo=2 lon-1-oslo=1")
	expectFigures(t, map[string]string{"coordinates": "client,lat,lon,a,b\noslo,59.9,10.7,1,2\n"}, "3: a-oslo=1 b-oslo=2")
}

func TestReadUTF16(t *testing.T) {
	text := "\xff\xfe" + strings.Join(strings.Split(matrices()["blank triangle"], ""), "\x00") + "\x00"
	expectFigures(t, map[string]string{"Excel's Unicode text": text}, abc)
}

func TestReadKeepsNamesAndDirections(t *testing.T) {
	for text, want := range map[string]string{
		"a,b,10\nb,a,20\n":                                             "2: a-b=10/20",
		"0 5\n6 0\n":                                                   "2: 1-2=5/6",
		`{"a": {"b": 5}}`:                                              "2: a-b=5",
		`{"a": {"b": 5, "c": 6}}`:                                      "3: a-b=5 a-c=6",
		`{"from": "a", "to": "b", "rtt": 5}`:                           "2: a-b=5",
		"Rome,+IT1 Oslo,+NO2 4\n":                                      "2: Oslo,+NO2-Rome,+IT1=4",
		"Site 1\tSite 2\t4\nSite 2\tSite 3\t5\n":                       "3: Site 1-Site 2=4 Site 2-Site 3=5",
		"New York   Oslo      4\nOslo       Rome      5\n":             "3: New York-Oslo=4 Oslo-Rome=5",
		"10.0.1.11 10.0.11.1 4\n":                                      "2: 10.0.1.11-10.0.11.1=4",
		"s t 4\nt s 4\nx s 5\n":                                        "3: s-t=4 s-x=5",
		"EU,NA,80\nNA,SA,120\nSA,EU,200\n":                             "3: EU-NA=80 EU-SA=200 NA-SA=120",
		",NA,EU\nNA,0,80\nEU,80,0\n":                                   "2: EU-NA=80",
		",LON,MIN,TO\nLON,0,4,5\nMIN,4,0,6\nTO,5,6,0\n":                "3: LON-MIN=4 LON-TO=5 MIN-TO=6",
		"From,TO,NY\nTO,0,4\nNY,4,0\n":                                 "2: NY-TO=4",
		",SAO-PAULO,Zu\u0308rich\nSão Paulo,0,4\nZürich,4,0\n":         "2: São Paulo-Zürich=4",
		"a,\"b\u202e\x07c\",4\n":                                       "2: a-b c=4",
		"a;b;1,250\nb;c;1.234,5\n":                                     "3: a-b=1.25 b-c=1234.5",
		"from,to,rtt_us\na,b,\"1,234.5\"\n":                            "2: a-b=1.2345",
		"from,to,rtt\nus-east-1,us-west-2,60\nus-east-1,eu-west-1,N/A": "3: us-east-1-us-west-2=60",
	} {
		expectFigures(t, map[string]string{text: text}, want)
	}
}

func TestReadSaysWhatItAssumed(t *testing.T) {
	_, reading, err := delay.Read(strings.NewReader(",a,B,c,Remarks\na,0,1,2,ok\nb,1,0,3,\nb,2,0,3,\nd,4,5,6,\nTotal,7,6,14,\n"), delay.ReadOptions{})
	want := []string{
		`sites with a row and no column: "d"`, `sites with a column and no row: "c"`, `left out: column "Remarks", line 6 ("Total")`,
		"pairs given more than once take the median: 2", `spellings taken as one site: "b" = "B"`,
	}
	if err != nil || !slices.Equal(reading.Notes, want) {
		t.Errorf("notes %q, error %v; want %q", reading.Notes, err, want)
	}
}

func TestReadPointsOutUnitsAndOneWayDelays(t *testing.T) {
	_, reading, err := delay.Read(strings.NewReader("Delays in seconds\nfrom,to,one_way\na,b,1\n"), delay.ReadOptions{})
	want := []string{"the file counts in units of 1s", `"one_way" was taken as round trips; for one-way delays give --links`}
	if err != nil || !slices.Equal(reading.Notes, want) {
		t.Errorf("notes %q, error %v; want %q", reading.Notes, err, want)
	}
}

func TestReadTakesTheChosenColumn(t *testing.T) {
	for text, column := range map[string]string{
		"from,to,avg,P99\na,b,1,9\n": "p99",
		"a b 1 9\n":                  "4",
		`{"a": {"b": {"avg": 1, "max": 9}}, "b": {}}`:                          "max",
		`{"avg": {"a": {"b": 1}, "b": {}}, "max": {"a": {"b": 9}, "b": {}}}`:   "max",
		`{"avg": [["a", "b", 1]], "max": [["a", "b", 9]]}`:                     "max",
		graphML(`<key id="c" for="edge" attr.name="cost"/>`, edgeAB("c", "9")): "cost",
	} {
		network, reading, err := delay.Read(strings.NewReader(text), delay.ReadOptions{Column: column})
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := figures(network); got != "2: a-b=9" || !strings.EqualFold(reading.Column, column) {
			t.Errorf("%s: got %s from column %q", text, got, reading.Column)
		}
	}
}

package delay_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caucus/caucus/delay"
)

const linuxPing = `PING b (10.0.0.2) 56(84) bytes of data.
64 bytes from ip-10-0-0-2.internal (10.0.0.2): icmp_seq=1 ttl=64 time=90.0 ms
[1700000000.123456] 64 bytes from 10.0.0.2: icmp_seq=2 ttl=64 time=12.5 ms
64 bytes from 10.0.0.2: icmp_seq=2 ttl=64 time=99.0 ms (DUP!)
From 10.0.0.9 icmp_seq=3 Destination Host Unreachable
64 bytes from 10.0.0.2: icmp_seq=4 ttl=64 time=12.0 ms
^C
--- b ping statistics ---
4 packets transmitted, 3 received, 25% packet loss, time 3004ms
rtt min/avg/max/mdev = 12.000/38.167/90.000/36.653 ms
PING c(c (2001:db8::3)) 56 data bytes

--- c ping statistics ---
3 packets transmitted, 3 received, 0% packet loss, time 2003ms
rtt min/avg/max/mdev = 29.000/30.000/31.000/0.816 ms, pipe 2
`

func TestReadPings(t *testing.T) {
	for name, text := range map[string]string{
		"Linux":             linuxPing,
		"old Mac line ends": strings.ReplaceAll(linuxPing, "\n", "\r"),
		"macOS and BusyBox": "$ ping -c1 b\nPING b (10.0.0.2): 56 data bytes\nRequest timeout for icmp_seq 0\n64 bytes from 10.0.0.2: icmp_seq=1 ttl=64 time=12.500 ms\n" +
			"PING c (10.0.0.3): 56 data bytes\n\n--- c ping statistics ---\nround-trip min/avg/max = 29.0/30.0/31.0 ms\n",
		"Windows": "\r\nPinging b [10.0.0.2] with 32 bytes of data:\r\nReply from 10.0.0.2: bytes=32 time=12ms TTL=57\r\nReply from 10.0.0.2: bytes=32 time=13ms TTL=57\r\n" +
			"    Minimum = 12ms, Maximum = 13ms, Average = 12ms\r\nPinging c with 32 bytes of data:\r\n    Minimum = 29ms, Maximum = 35ms, Average = 30ms\r\n",
		"replies alone":   "64 bytes from b (10.0.0.2): icmp_seq=1 ttl=64 time=12.5 ms\n64 bytes from c: icmp_seq=1 ttl=64 time=30 ms\n",
		"summaries alone": "--- b ping statistics ---\nrtt min/avg/max/mdev = 1/12.5/20/1 ms\n--- c ping statistics ---\nrtt min/avg/max/mdev = 1/30/40/1 ms\n",
		"fping -c": "b : [0], 64 bytes, 12.5 ms (12.5 avg, 0% loss)\n[1700000000.12345] c : [0], 64 bytes, 30.0 ms (30.0 avg, 0% loss)\nb : [1], timed out (12.5 avg, 50% loss)\n\n" +
			"b : xmt/rcv/%loss = 2/1/50%, min/avg/max = 1/1/1\n",
		"fping -q -c": "b (10.0.0.2) : xmt/rcv/%loss = 3/3/0%, min/avg/max = 12.0/12.5/13.0\nc            : xmt/rcv/%loss = 3/3/0%, min/avg/max = 29.0/30.0/31.0\n",
		"fping -q -C": "b  : 12.0 - 13.0\nc : 30.0 29.0 90.0\n",
		"fping -e":    "a is alive (0.040 ms)\nb is alive (12.5 ms)\nc is alive (30.0 ms)\n",
	} {
		network, _, err := delay.ReadFiles([]delay.File{{Content: strings.NewReader(text), Site: "a"}}, delay.ReadOptions{}, nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := figures(network); got != "3: a-b=12.5 a-c=30" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestReadPingsTakesTheChosenStatistic(t *testing.T) {
	network, _, err := delay.ReadFiles([]delay.File{{Content: strings.NewReader(linuxPing), Site: "a"}}, delay.ReadOptions{Column: "min"}, nil)
	if err != nil || figures(network) != "3: a-b=12 a-c=29" {
		t.Errorf("got %v, error %v", network, err)
	}
}

func TestReadPingsRefusesAStatisticWithNoSummary(t *testing.T) {
	for _, text := range []string{"b : 12.0 - 13.0\n", "b is alive (12.5 ms)\n", "64 bytes from b: icmp_seq=1 ttl=64 time=30 ms\n"} {
		_, _, err := delay.ReadFiles([]delay.File{{Content: strings.NewReader(text), Site: "a"}}, delay.ReadOptions{Column: "min"}, nil)
		if err == nil || !strings.Contains(err.Error(), "leave out --column") {
			t.Errorf("%q: got the error %v", text, err)
		}
	}
}

func TestReadFilesAsOne(t *testing.T) {
	fping := func(host, ms string) string { return fmt.Sprintf("%s : %s\n", host, ms) }
	for name, test := range map[string]struct {
		files         map[string]string
		want, clients string
	}{
		"a file for each source": {map[string]string{"a.txt": linuxPing, "ping-from-b.log": fping("c", "7"), "c/fping.txt": fping("a", "-")}, abc, "[]"},
		"hosts with a domain":    {map[string]string{"a": fping("b.example.com", "12.5") + fping("c", "30"), "b.ping": fping("c", "7") + fping("a.example.com", "-")}, abc, "[]"},
		"several formats":        {map[string]string{"1.csv": "a;b;12,5\n", "2.json": `{"from": "a", "rtts": {"c": 30}}`, "b.txt": fping("c", "7")}, abc, "[]"},
		"a row in each":          {map[string]string{"1.csv": "ms,b,c\na,12.5,30\n", "2.csv": "us,a,c\nb,12500,7000\n"}, abc, "[]"},
		"repeats":                {map[string]string{"1.txt": "0 12 30\n12 0 7\n30 7 0\n", "2.txt": "0 13\n13 0\n"}, numbered, "[]"},
		"addresses":              {map[string]string{"10.0.0.1.txt": fping("10.0.0.2", "4"), "10.0.0.2": fping("10.0.0.1", "6")}, "2: 10.0.0.1-10.0.0.2=4/6", "[]"},
		"clients":                {map[string]string{"x.txt": fping("a", "4"), "y.txt": fping("a", "5")}, "3: a-x=4 a-y=5", "[x y]"},
	} {
		dir := t.TempDir()
		var files []delay.File
		for path, text := range test.files {
			path = filepath.Join(dir, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
				t.Fatal(err)
			}
			files = append(files, delay.File{Path: path})
		}
		network, reading, err := delay.ReadFiles(files, delay.ReadOptions{}, nil)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := figures(network); got != test.want || fmt.Sprint(slices.Sorted(slices.Values(reading.Clients))) != test.clients {
			t.Errorf("%s: got %s with the clients %q, want %s", name, got, reading.Clients, test.want)
		}
	}
}

package parse

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// PingFormat is what a [Result] calls the output of ping and fping.
const PingFormat = "ping output"

// These match the lines of ping on Linux, BusyBox, macOS and Windows, and of fping.
var (
	pingBegins     = regexp.MustCompile(`^(?:PING6?\(.*--> |PING6? |Pinging |--- )([^\s(]+)(?: ?\(.*\).*bytes.*| .*bytes of data:| ping6? statistics ---|: \d+ data bytes|$)`)
	unixSummary    = regexp.MustCompile(`min/avg/max\S* = (?P<min>[\d.,]+)/(?P<avg>[\d.,]+)/(?P<max>[\d.]+)`)
	windowsSummary = regexp.MustCompile(`^Minimum = (?P<min>\d+)ms, Maximum = (?P<max>\d+)ms, Average = (?P<avg>\d+)ms`)
	fpingLine      = regexp.MustCompile(`^(?:\[[\d.: -]+\] )?(\S+)(?: \(\S+\))?(?: +: (\[\d+\], .*|xmt/rcv/.*|(?:(?:[\d.]+|-) *)+$)| is (alive.*|unreachable))`)
	fpingReply     = regexp.MustCompile(`(?:bytes, |^alive.* \()([\d.]+) ms`)
)

func looksLikePing(head string) bool {
	const mostLines = 50
	lines := strings.Split(head[:min(len(head), 1<<14)], "\n")
	return slices.ContainsFunc(upTo(lines, mostLines+1), func(line string) bool {
		line = strings.TrimSpace(line)
		_, replied := pingReply(line)
		telling := strings.Contains(line, "bytes") || strings.Contains(line, " statistics ---")
		return telling && (replied || pingBegins.MatchString(line)) || fpingLine.MatchString(line)
	})
}

// pingCollection holds the pings of every file, under the names that the files use.
type pingCollection struct {
	collection
	sources, targets map[int]bool
}

// pingReading is one file of pings.
type pingReading struct {
	*reader
	source int
	// target is the host whose run of ping this is, and named says that ping itself has named it.
	target string
	named  bool
	// replied holds the hosts whose replies were taken, so that the summary of them is not taken too.
	replied map[string]bool
	// hasReplies and hasSummary tell a file that lacks the summary which --column asks for.
	hasReplies, hasSummary bool
}

func (r *reader) readPing(text io.Reader, site string) (err error) {
	p := &pingReading{reader: r, replied: map[string]bool{}}
	switch {
	case site == "":
		return errors.New("it is the output of ping, which does not say where it ran; give it as SITE=FILE")
	case r.links:
		return errors.New("it is the output of ping, which holds round trips; leave out --links")
	case !slices.Contains([]string{"", "min", "avg", "max"}, r.wanted):
		return fmt.Errorf("ping has no figure named %s; give --column one of min, avg, max", quote(r.wanted))
	}
	r.format, r.column = PingFormat, r.wanted
	if p.source, err = r.pings.sites.site(site, 1); err != nil {
		return err
	}
	if r.pings.sources == nil {
		r.pings.sources, r.pings.targets = map[int]bool{}, map[int]bool{}
	}
	r.pings.sources[p.source] = true
	before := r.pings.samples.count
	for at, line := range r.lines(text, bufio.ScanLines) {
		if err := p.readLine(strings.TrimSpace(line)); err != nil {
			return fmt.Errorf("line %d: %w", at, err)
		}
	}
	if r.wanted != "" && p.hasReplies && !p.hasSummary {
		return fmt.Errorf("it has replies, but no summary to take %s from; leave out --column to take their median", quote(r.wanted))
	}
	if r.pings.samples.count == before {
		r.notef("it gives no round trip; fping prints them with -c, -C or -e")
	}
	return nil
}

func (p *pingReading) readLine(line string) error {
	if reply, ok := pingReply(line); ok {
		if !p.named { // the lines were picked out with grep
			_, from, _ := strings.Cut(line, "from ")
			host, _, _ := strings.Cut(from, " ")
			p.target = strings.TrimRight(host, ":,")
		}
		if strings.Contains(line, "DUP!") {
			return nil
		}
		return p.reply(p.target, reply)
	}
	if match := pingBegins.FindStringSubmatch(line); match != nil {
		if !strings.HasPrefix(line, "---") {
			delete(p.replied, match[1])
		} else if p.replied[p.target] && !p.named {
			p.replied[match[1]] = true
		}
		p.target, p.named = match[1], true
		return p.take(p.target)
	}
	if match := fpingLine.FindStringSubmatch(line); match != nil {
		return p.readFping(match[1], match[2]+match[3])
	}
	if !p.named {
		return nil
	}
	return p.summarise(p.target, line)
}

// pingReply returns the figure in a line such as "64 bytes from a: icmp_seq=1 ttl=64 time=0.05 ms".
func pingReply(line string) (figure string, found bool) {
	_, rest, found := strings.Cut(line, " time=")
	if !found && strings.Contains(line, " time<1ms") {
		rest, found = "0.5", true // Windows prints no fractions
	}
	figure, _, _ = strings.Cut(rest, "ms")
	return strings.TrimSpace(figure), found && strings.Contains(line, "from ")
}

func (p *pingReading) readFping(host, rest string) error {
	if match := fpingReply.FindStringSubmatch(rest); match != nil {
		return p.reply(host, match[1])
	}
	if strings.Trim(rest, "0123456789.- ") == "" { // the list that -C prints
		if p.hasReplies = true; p.wanted == "" && !p.replied[host] {
			return p.take(host, strings.Fields(rest)...)
		}
	}
	return p.summarise(host, rest)
}

func (p *pingReading) reply(host, figure string) error {
	if p.hasReplies = true; p.wanted != "" {
		return nil
	}
	p.replied[host] = true
	return p.take(host, figure)
}

// summarise takes the wanted figure if the line is a summary, and none of the host's replies was taken.
func (p *pingReading) summarise(host, line string) error {
	for _, summary := range []*regexp.Regexp{unixSummary, windowsSummary} {
		if match := summary.FindStringSubmatch(line); match != nil && !p.replied[host] {
			p.hasSummary = true
			return p.take(host, match[summary.SubexpIndex(cmp.Or(p.wanted, "avg"))])
		}
	}
	return p.take(host)
}

// take records the round trips to a host, which is a site even if it never answered.
func (p *pingReading) take(host string, cells ...string) error {
	target, err := p.pings.sites.site(host, 0)
	if err != nil {
		return err
	}
	p.pings.targets[target] = true
	for _, cell := range cells {
		figure, err := p.figure(cell, time.Millisecond)
		if err != nil {
			return err
		}
		if figure == 0 && cell != "-" {
			figure = time.Millisecond / 2 // an answer, but too quick for Windows to time
		}
		p.pings.samples.add(p.source, target, figure)
	}
	return nil
}

// addPings moves the pings among the other figures. A file named "oslo" and a host named
// "oslo.example.com" are one site, unless that could mean another too.
func (r *reader) addPings() error {
	if r.pings.sources == nil {
		return nil
	}
	names, _ := r.pings.sites.names()
	labels, longer := slices.Clone(names), map[int][]int{}
	for site, name := range names {
		host, _, dotted := strings.Cut(name, ".")
		if _, notAddress := netip.ParseAddr(name); dotted && notAddress != nil && r.pings.sites.knows(host) {
			short := r.pings.sites.byKey[latency.Key(host)]
			longer[short] = append(longer[short], site)
		}
	}
	var joined []string
	for short, name := range names {
		if long := longer[short]; len(long) == 1 && (!r.pings.sources[short] || !r.pings.sources[long[0]]) {
			joined, labels[long[0]] = append(joined, quote(name)+" = "+quote(names[long[0]])), name
		}
	}
	r.noteList("hosts taken as one site", joined)
	sites, pinged := make([]int, len(labels)), map[int]bool{}
	for i, label := range labels {
		var err error
		if sites[i], err = r.sites.site(label, 1); err != nil {
			return err
		}
		pinged[sites[i]] = pinged[sites[i]] || r.pings.targets[i]
	}
	var unpinged []string
	for i, site := range sites {
		if r.pings.sources[i] && len(r.pings.sources) > 1 {
			if r.clients = append(r.clients, site); !pinged[site] {
				unpinged = append(unpinged, quote(labels[i]))
			}
		}
	}
	r.noteList("sources that nothing pinged (to rename one, give it as SITE=FILE)", unpinged)
	r.adopt(&r.pings.samples, sites)
	return nil
}

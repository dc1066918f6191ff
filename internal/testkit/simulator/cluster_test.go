package simulator

import (
	"flag"
	"os"
	"slices"
	"testing"
	"testing/cryptotest"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

var trace = flag.Bool("events", false, "print what happens in each scenario")

// regionSets are networks on which the timing is tested. In the first, us-west-2 is the Borda winner.
var regionSets = [][]string{
	{"us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-2"},
	{"eu-west-2", "eu-central-1", "us-east-2", "ca-central-1", "sa-east-1"},
	{"ap-south-1", "ap-southeast-1", "me-south-1", "eu-north-1", "us-west-1"},
}

// cluster is a world that fails its test at a broken promise.
type cluster struct {
	*World
	t    *testing.T
	seed uint64
}

// lan returns members half a millisecond apart.
func lan(t *testing.T, seed uint64, names ...string) cluster {
	t.Helper()
	cryptotest.SetGlobalRandom(t, seed)
	c := cluster{NewWorld(seed, names...), t, seed}
	c.Delay = func(_, _ *Host) time.Duration { return 250 * time.Microsecond }
	if *trace {
		c.Trace = os.Stdout
	}
	return c
}

// wan returns members in the named AWS regions.
func wan(t *testing.T, seed uint64, regions ...string) cluster {
	t.Helper()
	c := lan(t, seed, regions...)
	all, err := delay.AWS().Complete()
	if err != nil {
		t.Fatal(err)
	}
	delays, err := all.Only(regions)
	if err != nil {
		t.Fatal(err)
	}
	c.Delay = func(from, to *Host) time.Duration { return delays.OneWay(from.Index, to.Index) }
	return c
}

// onEachNetwork runs a scenario on one switch and on each set of regions, with several seeds.
func onEachNetwork(t *testing.T, seeds uint64, scenario func(c cluster)) {
	for seed := range seeds {
		scenario(lan(t, seed, "a", "b", "c", "d", "e"))
		for _, regions := range regionSets {
			scenario(wan(t, seed, regions...))
		}
	}
}

// start starts every host and returns the first term, a little while into it.
func (c cluster) start() *Term {
	c.t.Helper()
	for _, host := range c.Hosts {
		c.After(c.upTo(50*time.Millisecond), host.Start)
	}
	term := c.next(nil, 8*time.Second)
	c.run(3*time.Second + c.upTo(time.Second))
	c.stillLeads(term)
	return term
}

func (c cluster) fatalf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("seed %d, %s: "+format, append([]any{c.seed, c.Hosts[0].Name}, args...)...)
}

func (c cluster) run(span time.Duration) {
	c.t.Helper()
	if err := c.Run(span); err != nil {
		c.fatalf("%v", err)
	}
}

func (c cluster) await(what string, limit time.Duration, done func() bool) {
	c.t.Helper()
	if ok, err := c.RunUntil(limit, done); err != nil {
		c.fatalf("%v", err)
	} else if !ok {
		c.fatalf("%s within %v", what, limit)
	}
}

func (c cluster) leading() *Term { return c.Leading(election.Default, 0) }

// next waits for a term of the default election other than the one given.
func (c cluster) next(after *Term, limit time.Duration) *Term {
	c.t.Helper()
	c.await("no new leader", limit, func() bool { return c.leading() != nil && c.leading() != after })
	return c.leading()
}

func (c cluster) stillLeads(term *Term) {
	c.t.Helper()
	if c.leading() != term {
		c.fatalf("%v was told to stop at %v, for %v", term, term.Told, term.Ending)
	}
}

// order repeats an order until it is done or refused.
func (c cluster) order(order election.Order) error {
	c.t.Helper()
	for start := c.Now; c.Now-start < 20*time.Second; c.run(50 * time.Millisecond) {
		if done, refusal := c.Ask(order); done || refusal != nil {
			return refusal
		}
	}
	c.fatalf("%+v was neither done nor refused", order)
	return nil
}

func (c cluster) mustOrder(order election.Order) {
	c.t.Helper()
	if err := c.order(order); err != nil {
		c.fatalf("%+v is refused: %v", order, err)
	}
}

// prefer gives hosts falling priorities, so that a scenario knows who leads and who is next.
func (c cluster) prefer(names ...string) {
	for i, name := range names {
		c.Host(name).Offer(func(p *pb.Profile) { p.Priority = int32(len(names) - i) })
	}
}

// split cuts every link between the named hosts and the rest.
func (c cluster) split(names ...string) {
	c.tracef("%v are split from the rest", names)
	c.Cut = func(from, to *Host) bool { return slices.Contains(names, from.Name) != slices.Contains(names, to.Name) }
}

// quorumRTT returns a host's round trip to the farthest member of its nearest majority.
func (c cluster) quorumRTT(host *Host) time.Duration {
	var trips []time.Duration
	for _, other := range c.Members() {
		trips = append(trips, 2*c.delay(host, other))
	}
	slices.Sort(trips)
	return trips[len(trips)/2]
}

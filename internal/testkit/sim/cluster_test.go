package sim

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

var trace = flag.Bool("events", false, "print what happens in each scenario")

// In fiveRegions, us-west-2 is the Borda winner.
var fiveRegions = []string{"us-east-1", "us-west-2", "eu-west-1", "ap-northeast-1", "ap-southeast-2"}

// cluster is a world that fails its test at a broken promise.
type cluster struct {
	*World
	t    *testing.T
	seed uint64
}

// lan returns hosts half a millisecond apart.
func lan(t *testing.T, seed uint64, names ...string) cluster {
	t.Helper()
	c := cluster{NewWorld(seed, names...), t, seed}
	c.Delay = func(_, _ *Host) time.Duration { return 250 * time.Microsecond }
	if *trace {
		c.Trace = os.Stdout
	}
	return c
}

// wan returns hosts in the named AWS regions.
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

// start starts every host and returns the first term, a little while into it.
func (c cluster) start() *Term {
	c.t.Helper()
	for _, host := range c.Hosts {
		c.After(c.upTo(50*time.Millisecond), host.Start)
	}
	term := c.next(nil, 5*time.Second)
	c.run(2*time.Second + c.upTo(time.Second))
	c.stillLeads(term)
	return term
}

func (c cluster) fatalf(format string, args ...any) {
	c.t.Helper()
	c.t.Fatalf("seed %d: "+format, append([]any{c.seed}, args...)...)
}

func (c cluster) run(span time.Duration) {
	c.t.Helper()
	if err := c.Run(span); err != nil {
		c.fatalf("%v", err)
	}
}

func (c cluster) await(what string, limit time.Duration, done func() bool) {
	c.t.Helper()
	if ok, err := c.RunUntil(limit, done); !ok {
		c.fatalf("no %s within %v (%v)", what, limit, err)
	}
}

// next waits for a term other than the given one.
func (c cluster) next(after *Term, limit time.Duration) *Term {
	c.t.Helper()
	c.await("new leader", limit, func() bool { return c.Leading() != nil && c.Leading() != after })
	return c.Leading()
}

func (c cluster) stillLeads(term *Term) {
	c.t.Helper()
	if c.Leading() != term {
		c.fatalf("%s's term from %v was told to stop at %v", term.Holder.Name, term.Start, term.Told)
	}
}

func (c cluster) heldBy(term *Term, name string, cause tenure.Cause) {
	c.t.Helper()
	if term.Holder.Name != name || term.Cause != cause {
		c.fatalf("%s leads (%v), want %s (%v)", term.Holder.Name, term.Cause, name, cause)
	}
}

// command repeats a command until it is done or refused.
func (c cluster) command(op tenure.Op, name string) error {
	c.t.Helper()
	for range 100 {
		if done, refusal := c.Ask(tenure.Command{Op: op, Name: name, Address: name}); done || refusal != nil {
			return refusal
		}
		c.run(50 * time.Millisecond)
	}
	c.fatalf("%s %s was neither done nor refused", op, name)
	return nil
}

func (c cluster) follower(term *Term) *Host {
	return c.Hosts[(term.Holder.Index+1+c.random.IntN(len(c.Hosts)-1))%len(c.Hosts)]
}

func (c cluster) prioritise(priorities map[string]int32) {
	for name, priority := range priorities {
		c.Host(name).Offer(func(p *place.Profile) { p.Priority = priority })
	}
}

// member returns what a term's holder knows of a member.
func member(term *Term, name string) tenure.Member {
	members := term.Holder.Report().Members
	if i := slices.IndexFunc(members, func(m tenure.Member) bool { return m.Name == name }); i >= 0 {
		return members[i]
	}
	return tenure.Member{}
}

// led returns how much of a period had a leader.
func (c cluster) led(from, to time.Duration) (total time.Duration) {
	for _, term := range c.Terms {
		total += max(0, min(to, term.End)-max(from, term.Start))
	}
	return total
}

func median(values []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

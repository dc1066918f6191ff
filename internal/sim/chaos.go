package sim

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/place"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	maxHosts = 9
	// The slowest clock runs at 0.9 of the fastest, the bound that the first promise states.
	slowestRate, fastestRate = 0.95, 0.95 / 0.9
	// recoverWithin bounds the time from the last fault to a leader that every member knows. It
	// allows for the longest lease that faults can teach, twice.
	recoverWithin = 12 * time.Second
)

// chaos is one seed's cluster and the faults that befall it.
type chaos struct {
	*World
	calm bool
	// unsettled holds the members whose votes are in doubt: wiped, joining or being removed.
	unsettled []*Host
	// doomed is set once so many are in doubt that a majority may be lost for good.
	doomed bool
}

// Chaos runs one seed: a random cluster through random faults, then through calm. It returns the
// first broken promise.
func Chaos(seed uint64, trace io.Writer) (w *World, err error) {
	c := &chaos{World: NewWorld(seed)}
	c.Trace = trace
	defer func() {
		if cause := recover(); cause != nil {
			w, err = c.World, fmt.Errorf("at %v: panic: %v", c.Now, cause)
		}
	}()
	c.build()
	if err := c.storm(); err != nil {
		return c.World, err
	}
	return c.World, c.recover()
}

func (c *chaos) build() {
	sizes := []int{1, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 5, 5, 5, 6, 7, 8, 9}
	for range pick(c, sizes) {
		c.newHost()
	}
	// Hosts stand on a plane, a switch or a planet wide.
	width := pick(c, []time.Duration{time.Millisecond, 20 * time.Millisecond, 120 * time.Millisecond})
	var x, y [maxHosts]float64
	for i := range maxHosts {
		x[i], y[i] = c.random.Float64(), c.random.Float64()
	}
	c.Delay = func(from, to *Host) time.Duration {
		return time.Duration(float64(width) * math.Hypot(x[from.Index]-x[to.Index], y[from.Index]-y[to.Index]))
	}
	c.Grace = pick(c, []time.Duration{100 * time.Millisecond, time.Second})
	c.tracef("%d hosts within %v", len(c.Hosts), width)
	for _, host := range c.Hosts {
		c.After(c.upTo(200*time.Millisecond), host.Start)
	}
}

func (c *chaos) newHost() *Host {
	host := c.AddHost(fmt.Sprintf("n%d", len(c.Hosts)+1))
	c.Listed = append(c.Listed, host.Name)
	host.Rate = pick(c, []float64{slowestRate, 1, fastestRate})
	host.StopTime = pick(c, []time.Duration{0, 5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
	host.Disk.Latency = pick(c, []time.Duration{100 * time.Microsecond, 5 * time.Millisecond, 60 * time.Millisecond})
	host.profile.Priority = pick(c, []int32{0, 0, 0, 1})
	host.profile.Witness = host.Index > 0 && c.chance(0.1)
	return host
}

func (c *chaos) storm() error {
	if c.chance(0.9) { // or else faults hit the founding
		if _, err := c.RunUntil(5*time.Second, func() bool { return len(c.Terms) > 0 }); err != nil {
			return err
		}
	}
	// A few kinds of fault at a time go deeper than all at once.
	menu := []fault{pick(c, faults), pick(c, faults), pick(c, faults), pick(c, faults)}
	for range 3 + c.random.IntN(10) {
		pick(c, menu)(c)
		if err := c.Run(c.span()); err != nil {
			return err
		}
		c.noteSettled()
	}
	return nil
}

// span draws a time on the scale of a packet, a lease or a few leases.
func (c *chaos) span() time.Duration {
	return c.upTo(pick(c, []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, 800 * time.Millisecond, 1500 * time.Millisecond}))
}

func (c *chaos) recover() error {
	c.tracef("faults stop")
	c.calm = true
	c.Heal()
	for _, host := range c.Hosts {
		host.Disk.Stalled, host.Disk.Full, host.StopTime = false, false, 0
		host.Offer(func(p *place.Profile) { p.Standing, p.Healthy = true, true })
		host.Start()
	}
	settled, err := c.awaitLeader()
	if !settled && err == nil && c.doomed {
		c.tracef("a majority of disks is lost, so all are wiped")
		for _, host := range c.Hosts {
			host.Wipe()
		}
		c.unsettled = nil
		for _, name := range c.Listed {
			c.Host(name).Start()
		}
		settled, err = c.awaitLeader()
	}
	if !settled && err == nil {
		err = errors.New("no leader that every member knows, " + recoverWithin.String() + " after the last fault")
		for _, host := range c.Hosts {
			report := host.Report()
			c.tracef("%s knows of %v among %v; %s", host.Name, host.Leader(), report.Members, report.Waiting)
		}
	}
	return err
}

// awaitLeader waits until a term has lasted a while and every member has heard of it.
func (c *chaos) awaitLeader() (bool, error) {
	const step = 100 * time.Millisecond
	for start := c.Now; c.Now-start < recoverWithin; {
		if err := c.Run(step); err != nil {
			return false, err
		}
		term := c.Leading()
		if term == nil || c.Now-max(start, term.Start) < c.Lease {
			continue
		}
		members := term.Holder.Report().Members
		if len(members) > 0 && !slices.ContainsFunc(members, func(m tenure.Member) bool {
			host := c.Host(m.Name)
			return host.Up() && (m.Joining || host.Leader().Token != term.Token)
		}) {
			return true, nil
		}
	}
	return false, nil
}

// unsettle puts a member's vote in doubt.
func (c *chaos) unsettle(host *Host) {
	if !slices.Contains(c.unsettled, host) {
		c.unsettled = append(c.unsettled, host)
	}
	c.doomed = c.doomed || 2*len(c.unsettled) >= len(c.Listed)-1 && len(c.unsettled) > 1 || len(c.Listed) <= 2
}

// noteSettled ends the doubt over members that a leader counts as voters again.
func (c *chaos) noteSettled() {
	if term := c.Leading(); term != nil {
		report := term.Holder.Report()
		c.unsettled = slices.DeleteFunc(c.unsettled, func(host *Host) bool {
			return host.Up() && host.Leader().Token == term.Token && slices.Contains(c.Listed, host.Name) &&
				slices.ContainsFunc(report.Members, func(m tenure.Member) bool { return m.Name == host.Name && !m.Joining })
		})
	}
}

func pick[T any](c *chaos, choices []T) T { return choices[c.random.IntN(len(choices))] }

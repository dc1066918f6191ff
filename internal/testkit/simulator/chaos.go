package simulator

import (
	"fmt"
	"io"
	"math"
	"runtime/debug"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/election"
)

const (
	maxMembers = 9
	maxHosts   = maxMembers + 3
	// The slowest clock runs at 0.98 of the fastest, the bound that the first promise states.
	slowestRate, fastestRate = 0.99, 0.99 / 0.98
)

// chaos is one seed's cluster and the faults that befall it.
type chaos struct {
	*World
	founders []*Host
	calm     bool
	calmAt   time.Duration
	reshaped bool // members may have been added or removed
}

// Chaos runs one seed: a random cluster through random faults, then through calm. It returns the
// first broken promise.
func Chaos(seed uint64, trace io.Writer) (w *World, err error) {
	c := &chaos{World: NewWorld(seed)}
	c.Trace = trace
	defer func() {
		if cause := recover(); cause != nil {
			c.tracef("%s", debug.Stack())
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
	for range pick(c, []int{1, 1, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 5, 5, 6, 7, 8 + c.random.IntN(2)}) {
		c.newMember()
	}
	c.founders = slices.Clone(c.Hosts)
	pick(c, c.founders).Disk.Init()
	for i := range pick(c, []int{0, 0, 0, 1, 1, 2, 3}) {
		c.vary(c.AddClient(fmt.Sprintf("c%d", i+1)))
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
	c.RideOut = pick(c, []time.Duration{0, 250 * time.Millisecond, 100 * time.Millisecond})
	c.MinLog = pick(c, []int{0, 1})
	c.Elections[0].SaveEvery = pick(c, []time.Duration{0, 0, 300 * time.Millisecond})
	if c.chance(0.3) {
		c.Elections = append(c.Elections, Election{Name: "orders", Shards: 2 + c.random.IntN(4), SaveEvery: pick(c, []time.Duration{0, time.Second})})
	}
	c.Seen[fmt.Sprint("cluster of ", len(c.founders))]++
	c.tracef("%d members and %d clients within %v; ride-out %v; %v", len(c.founders), len(c.Hosts)-len(c.founders), width, c.RideOut, c.Elections)
	for _, host := range c.Hosts {
		c.After(c.upTo(200*time.Millisecond), host.Start)
	}
}

func (c *chaos) newMember() *Host {
	host := c.AddMember(fmt.Sprintf("n%d", len(c.Listed)+1))
	c.Listed = append(c.Listed, host.Name)
	host.Disk.Latency = pick(c, []time.Duration{100 * time.Microsecond, 5 * time.Millisecond, 60 * time.Millisecond})
	host.Disk.Landing = 0.2
	host.profile.Witness = host.Index > 0 && c.chance(0.1)
	c.vary(host)
	return host
}

func (c *chaos) vary(host *Host) {
	host.Rate = pick(c, []float64{slowestRate, 1, fastestRate})
	host.Skew = c.upTo(time.Second)
	host.Stopping = pick(c, []time.Duration{0, 5 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second})
	host.Lease = pick(c, []time.Duration{0, 0, 0, 0, 0, 1500 * time.Millisecond})
	host.profile.Priority = pick(c, []int32{0, 0, 0, 1})
}

func (c *chaos) storm() error {
	limit := 8 * time.Second
	if c.chance(0.1) { // faults hit the founding
		limit = 2300*time.Millisecond + c.span()
	}
	if _, err := c.RunUntil(limit, func() bool { return len(c.Terms) > 0 }); err != nil {
		return err
	}
	// A few kinds of fault at a time go deeper than all at once.
	menu := []fault{pick(c, faults), pick(c, faults), pick(c, faults), pick(c, faults)}
	for range 3 + c.random.IntN(10) {
		pick(c, menu)(c)
		if err := c.Run(c.span()); err != nil {
			return err
		}
	}
	return nil
}

func (c *chaos) leading() *Term { return c.Leading(election.Default, 0) }

// span draws a time on the scale of a packet, a lease or a few leases.
func (c *chaos) span() time.Duration {
	return c.upTo(pick(c, []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, time.Second, 2 * time.Second}))
}

func pick[T any](c *chaos, choices []T) T { return choices[c.random.IntN(len(choices))] }

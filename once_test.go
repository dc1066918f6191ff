package caucus_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/testkit/wan"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

// onceGroup runs ElectOnce on hosts that lie along a road, 10 ms apart, so the middle one is best.
type onceGroup struct {
	t       *testing.T
	network *wan.Network
	names   []string
	secret  string
	running sync.WaitGroup
}

type onceProcess struct {
	name   string
	stop   context.CancelFunc
	result caucus.OnceResult
	err    error
	took   time.Duration
}

const onceTimeout = 2 * time.Minute

func newOnceGroup(t *testing.T, seed uint64, names ...string) *onceGroup {
	g := &onceGroup{t: t, network: wan.New(seed), names: names, secret: caucus.NewSecret()}
	g.eachLink(func(from, to string, distance int) {
		g.network.SetDelay(from, to, time.Duration(distance)*10*time.Millisecond)
	})
	return g
}

func (g *onceGroup) eachLink(do func(from, to string, distance int)) {
	for i, from := range g.names {
		for j, to := range g.names {
			do(from, to, max(i-j, j-i))
		}
	}
}

func (g *onceGroup) start(name string, edit func(*caucus.OnceConfig)) *onceProcess {
	config := caucus.OnceConfig{Name: name, Peers: g.network.Peers(g.names...), Secrets: []string{g.secret}}
	if edit != nil {
		edit(&config)
	}
	if config.Conn == nil {
		config.Conn = g.network.Listen(name)
	}
	ctx, stop := context.WithTimeout(g.t.Context(), onceTimeout)
	p := &onceProcess{name: name, stop: stop}
	g.running.Go(func() {
		defer stop()
		began := time.Now()
		p.result, p.err = caucus.ElectOnce(ctx, config)
		p.took = time.Since(began)
	})
	return p
}

func (g *onceGroup) startAll(apart time.Duration, edit func(*caucus.OnceConfig)) (all []*onceProcess) {
	for _, name := range g.names {
		time.Sleep(apart)
		all = append(all, g.start(name, edit))
	}
	return all
}

// agreed waits for the processes, and returns the leader that all of them must name in good time.
func (g *onceGroup) agreed(all []*onceProcess) string {
	g.t.Helper()
	g.running.Wait()
	want := caucus.OnceResult{Leader: all[0].result.Leader, RingMessages: len(g.names)}
	for _, p := range all {
		if p.err != nil || p.result != want || p.took >= onceTimeout {
			g.t.Errorf("%s got %+v and %v after %v, want %+v", p.name, p.result, p.err, p.took, want)
		}
	}
	return want.Leader
}

func (g *onceGroup) refused(want string, all ...*onceProcess) {
	g.t.Helper()
	g.running.Wait()
	for _, p := range all {
		if p.err == nil || !strings.Contains(p.err.Error(), want) {
			g.t.Errorf("%s got %+v and %v, want an error with %q", p.name, p.result, p.err, want)
		}
	}
}

func TestElectOnceAgreesUnderEveryRule(t *testing.T) {
	winners := map[vote.Rule]string{vote.Borda: "n30", vote.Mean: "n30", vote.LowestID: "n2"}
	for i, rule := range vote.Rules() {
		t.Run(rule.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newOnceGroup(t, 1, "n10", "n4", "n30", "n2", "n5")
				got := g.agreed(g.startAll(2*time.Second, func(c *caucus.OnceConfig) {
					c.Rule, c.Counter = rule, []ring.Counter{ring.NodeCounter, ring.MessageCounter}[i%2]
				}))
				if want, known := winners[rule]; known && got != want {
					t.Errorf("%s won, want %s", got, want)
				}
			})
		})
	}
}

func TestElectOnceInTheSmallestRings(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b"}} {
		synctest.Test(t, func(t *testing.T) {
			g := newOnceGroup(t, 1, names...)
			if got := g.agreed(g.startAll(0, nil)); got != "a" {
				t.Errorf("%s won among %v", got, names)
			}
		})
	}
}

func TestElectOnceSurvivesLossAndDeadLinks(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				// Only a chain works, and it joins no two neighbours on the ring.
				g := newOnceGroup(t, seed, "a", "c", "e", "b", "d")
				g.eachLink(func(from, to string, distance int) {
					g.network.SetLoss(from, to, 0.05*float64(seed))
					if distance > 1 {
						g.network.Cut(from, to)
					}
				})
				if got := g.agreed(g.startAll(0, nil)); got != "e" {
					t.Errorf("%s won, want the middle of the chain", got)
				}
			})
		})
	}
}

func TestElectOnceStaysForAPeerThatIsCutOffAtAnyMoment(t *testing.T) {
	for cutAt := time.Second; cutAt < 1800*time.Millisecond; cutAt += 20 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			g := newOnceGroup(t, 1, "a", "b", "c")
			all := g.startAll(0, nil)
			time.Sleep(cutAt)
			g.network.Cut("a", "c")
			g.network.Cut("b", "c")
			time.Sleep(10 * time.Second)
			g.eachLink(func(from, to string, _ int) { g.network.Heal(from, to) })
			g.running.Wait()
			for _, p := range all {
				if p.err != nil || p.result.Leader != "b" {
					t.Errorf("cut at %v: %s got %+v and %v", cutAt, p.name, p.result, p.err)
				}
			}
		})
	}
}

func TestElectOnceAgainAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newOnceGroup(t, 1, "a", "b", "c")
		var hosts sync.WaitGroup
		for _, name := range g.names {
			hosts.Go(func() {
				alone := &onceGroup{t: t, network: g.network, names: g.names, secret: g.secret}
				for rule, want := range []string{"b", "a", "b"} {
					p := alone.start(name, func(c *caucus.OnceConfig) { c.Rule = []vote.Rule{vote.Borda, vote.LowestID, vote.Mean}[rule] })
					if got := alone.agreed([]*onceProcess{p}); got != want {
						t.Errorf("%s: %s won election %d, want %s", name, got, rule, want)
					}
				}
			})
		}
		hosts.Wait()
	})
}

func TestElectOnceNamesTheMissingPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newOnceGroup(t, 1, "a", "b", "c")
		a := g.start("a", nil)
		time.Sleep(5 * time.Second)
		c := g.start("c", nil)
		g.refused("waiting for b:", a, c)
		if !errors.Is(a.err, context.DeadlineExceeded) {
			t.Errorf("%v does not wrap the context's error", a.err)
		}
	})
}

func TestElectOnceRefusesTermsThatDiffer(t *testing.T) {
	for want, edit := range map[string]func(*caucus.OnceConfig){
		"same rule":    func(c *caucus.OnceConfig) { c.Rule = vote.Mean },
		"same counter": func(c *caucus.OnceConfig) { c.Counter = ring.MessageCounter },
		"same list":    func(c *caucus.OnceConfig) { c.Peers["d"] = "198.18.9.9:7420" },
		"secret":       func(c *caucus.OnceConfig) { c.Secrets = []string{caucus.NewSecret()} },
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := newOnceGroup(t, 1, "a", "b", "c")
				a, b := g.start("a", nil), g.start("b", nil)
				time.Sleep(3 * time.Second)
				g.refused(want, a, b, g.start("c", edit))
			})
		})
	}
}

func TestElectOnceRefusesAnUnknownRuleWithoutWaitingForPeers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newOnceGroup(t, 1, "a", "b")
		g.refused("unknown rule", g.start("a", func(c *caucus.OnceConfig) { c.Rule = vote.Quorum + 1 }))
	})
}

func TestElectOnceRefusesTwoProcessesOfOneName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newOnceGroup(t, 1, "a", "b", "c")
		elsewhere := g.network.Listen("elsewhere")
		twin := g.start("c", func(c *caucus.OnceConfig) { c.Conn = elsewhere })
		g.refused("name", append(g.startAll(0, nil), twin)...)
	})
}

func TestElectOnceNeverCountsTwoBallotsOfAProcessThatRestarts(t *testing.T) {
	for stopAt := time.Second; stopAt < 1600*time.Millisecond; stopAt += 30 * time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			g := newOnceGroup(t, 1, "a", "b", "c")
			all := g.startAll(0, nil)
			time.Sleep(stopAt)
			all[1].stop()
			synctest.Wait()
			// The new b is far away, so that its ballot would choose another winner.
			for _, other := range []string{"a", "c"} {
				g.network.SetDelay("b", other, 200*time.Millisecond)
			}
			all = append(all, g.start("b", nil))
			g.running.Wait()
			winners := map[string]bool{}
			for _, p := range all {
				if p.err == nil {
					winners[p.result.Leader] = true
				}
			}
			if len(winners) > 1 {
				t.Errorf("restart at %v: the winners are %v", stopAt, winners)
			}
		})
	}
}

package mesh

import (
	"strings"
	"testing"
	"time"
)

func TestEachTroubleIsNamedAndLoggedOnce(t *testing.T) {
	for cause, start := range map[error]func(c *cluster){
		ErrSilent:  func(*cluster) {},
		ErrSecret:  func(c *cluster) { c.start("b", secrets(NewSecret())) },
		ErrCluster: func(c *cluster) { c.start("b", func(config *Config) { config.Cluster = "other" }) },
		ErrName: func(c *cluster) {
			c.start("b", named("z"), func(config *Config) { config.Peers = map[string]string{"z": c.Addr("b")} })
		},
		ErrStranger: func(c *cluster) { c.start("b", func(config *Config) { config.Peers = c.Peers("b") }) },
		ErrVersion: func(c *cluster) {
			id, _ := newIdentity([]string{c.secret})
			id.tls.NextProtos = []string{"caucus/99"}
			if _, err := c.bareSocket("b", id).quic.Listen(id.tls, nil); err != nil {
				c.Fatal(err)
			}
		},
	} {
		t.Run(cause.Error(), func(t *testing.T) {
			onFakeTime(t, "a b", func(c *cluster) {
				start(c)
				a := c.start("a")
				c.within(2*time.Second, "named", a.blames("b", cause))
				time.Sleep(10 * time.Second)
				err := a.Troubles()["b"]
				c.Log(err)
				if Refused(err) == strings.Contains(err.Error(), "does not answer") || !strings.Contains(err.Error(), c.Addr("b")) {
					c.Errorf("Refused is %v for: %v", Refused(err), err)
				}
				if a.log.count("\n") != 1 || a.log.count(cause.Error()) != 1 || a.View().Reachable[1] {
					c.Errorf("view %+v, log %q", a.View(), a.log.lines)
				}
			})
		})
	}
}

// bareSocket is an end point with no mesh behind it.
func (c *cluster) bareSocket(host string, id *identity) *socket {
	s := newSocket(c.Listen(host), id)
	s.startReading(dropPacket)
	c.Cleanup(func() { _ = s.close() })
	return s
}

func TestBothEndsMustAcceptTheOthersSecret(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		a, b := c.start("a"), c.start("b", secrets(NewSecret(), c.secret))
		c.within(time.Second, "a refuses", a.blames("b", ErrSecret))
		c.within(time.Second, "b is refused", b.blames("a", ErrSecret))
		if len(a.sessionIDs())+len(b.sessionIDs()) > 0 {
			c.Fatal("keys were made")
		}
	})
}

func TestSecretsRotateOneRestartAtATime(t *testing.T) {
	onFakeTime(t, "a b c", func(c *cluster) {
		m, old, fresh := c.startAll(), c.secret, NewSecret()
		for _, file := range [][]string{{old, fresh}, {fresh, old}, {fresh}} {
			for i, name := range c.names {
				m[i].stop(c)
				m[i] = c.start(name, secrets(file...))
				c.within(250*ms, "rejoined", joined(m...))
			}
		}
		m[0].stop(c)
		c.within(time.Second, "the old secret is refused", c.start("a", secrets(old)).blames("b", ErrSecret))
	})
}

func TestAStrangerWaitsUntilListedAndLeavesWhenRemoved(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		time.Sleep(time.Second)
		before := m[0].View()
		newcomer := c.start("c", func(config *Config) { config.Peers = c.Peers("a", "c") })
		if time.Sleep(5 * time.Second); m[0].View() != before || m[0].log.count("\n") > 0 {
			c.Fatal("a stranger disturbed a member")
		}
		m[0].SetPeers(c.Peers("a", "b", "c"))
		c.within(100*ms, "joined", joined(m[0], newcomer))
		m[0].SetPeers(c.Peers("a", "b"))
		c.within(time.Second, "removed", newcomer.blames("a", ErrStranger))
	})
}

func TestASecondProcessOfOneNameIsReportedAndKeptOut(t *testing.T) {
	onFakeTime(t, "a b", func(c *cluster) {
		m := c.startAll()
		second := c.start("elsewhere", named("b"))
		c.within(600*ms, "seen by a peer", m[0].blames("b", ErrDuplicate))
		c.within(time.Second, "seen by the second", second.blames("a", ErrDuplicate))
		for range 200 {
			c.carries(m[0], m[1], 1)
		}
		if second.got.count("a:") > 0 || m[0].log.count("\n") != 1 {
			c.Fatalf("the second got %q; log %q", second.got.lines, m[0].log.lines)
		}
		second.stop(c)
		c.within(rivalMemory+time.Second, "forgotten", func() bool { return len(m[0].Troubles()) == 0 })
	})
}

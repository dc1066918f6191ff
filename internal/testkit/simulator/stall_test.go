package simulator

import (
	"testing"
	"time"
)

func TestStalledLeaderKeepsItsTerm(t *testing.T) {
	keeps := func(c cluster) {
		first := c.start()
		c.run(5 * time.Second) // until every candidate has measured every member
		first.Holder.Stall(20 * time.Second)
		c.run(30 * time.Second)
		c.stillLeads(first)
	}
	onEachNetwork(t, 1, keeps)
	keeps(fleet(t, 2, 2))
}

func TestStalledLeaderThatIsCutOffLosesItsTerm(t *testing.T) {
	c := lan(t, 1, "a", "b", "c", "d", "e")
	c.prefer("a", "c")
	first := c.start()
	first.Holder.Stall(20 * time.Second)
	c.run(2 * time.Second)
	c.stillLeads(first)
	c.split("a", "b")
	c.next(first, 1100*time.Millisecond)
}

func TestLeaderThatIsStuckForGoodLosesItsTerm(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	first := c.start()
	first.Holder.Stall(time.Hour)
	c.next(first, 5*time.Minute+2*time.Second)
}

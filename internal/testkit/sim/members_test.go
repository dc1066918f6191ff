package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/tenure"
)

func (c cluster) awaitVoter(term *Term, name string) {
	c.t.Helper()
	for range 50 {
		c.run(100 * time.Millisecond)
		if m := member(term, name); m.Name == name && !m.Joining && c.Host(name).Leader().Token == term.Token {
			return
		}
	}
	c.t.Fatalf("%s does not vote: %+v", name, member(term, name))
}

func (c cluster) waitsFor(name, want string) {
	c.t.Helper()
	if got := c.Host(name).Report().Waiting; !strings.Contains(got, want) {
		c.t.Errorf("%s says %q, want %q", name, got, want)
	}
}

func TestFoundingWaitsForEveryListedPeer(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Host("a").Start()
	c.Host("b").Start()
	c.run(10 * time.Second)
	c.waitsFor("b", "waiting for c")
	if len(c.Terms) > 0 {
		t.Fatal("two of three founded a cluster")
	}
	c.Host("c").Start()
	c.next(nil, 2*time.Second)
}

func TestFoundingNeedsOneList(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.Host("a").Start()
	c.Host("b").Start()
	c.Listed = []string{"a", "c"}
	c.Host("c").Start()
	c.run(10 * time.Second)
	if members := c.Host("a").Report().Members; len(c.Terms) > 0 || !strings.Contains(members[2].Trouble, "lists other peers") {
		t.Errorf("%d terms; members %+v", len(c.Terms), members)
	}
}

func TestWipedMemberRejoinsByItself(t *testing.T) {
	for _, name := range []string{"a", "b", "c"} {
		c := lan(t, 1, "a", "b", "c")
		c.start()
		c.Host(name).Wipe()
		c.Host(name).Start()
		term := c.next(nil, time.Second)
		c.awaitVoter(term, name)
		c.stillLeads(term)
		term.Holder.Crash() // the next election needs the new vote
		c.next(term, 2*time.Second)
	}
}

func TestWipedMajorityFoundsNothing(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.start()
	for _, name := range []string{"a", "b"} {
		c.Host(name).Wipe()
		c.Host(name).Start()
	}
	c.run(20 * time.Second)
	if c.Leading() != nil || len(c.Terms) > 1 {
		t.Error("there is a leader")
	}
	c.waitsFor("a", "c has a cluster already")
	c.waitsFor("c", "stop every member, empty every data directory")
}

func TestEveryMemberCanBeReplaced(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	c.start()
	for old, name := range []string{"d", "e", "f"} {
		c.Listed = append(c.Listed[1:], name)
		if err := c.command(tenure.OpAdd, name); err != nil {
			t.Fatal(err)
		}
		c.AddHost(name).Start()
		c.awaitVoter(c.Leading(), name)
		if err := c.command(tenure.OpRemove, c.Hosts[old].Name); err != nil {
			t.Fatal(err)
		}
		c.run(2 * time.Second)
		c.Hosts[old].Crash()
	}
	term := c.next(nil, 0)
	term.Holder.Crash()
	c.next(term, time.Second)
}

func TestRemovedMemberSaysSo(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	term := c.start()
	removed := c.follower(term)
	if err := c.command(tenure.OpRemove, removed.Name); err != nil {
		t.Fatal(err)
	}
	c.run(2 * time.Second)
	c.stillLeads(term)
	term.Holder.Crash()
	c.run(5 * time.Second)
	c.waitsFor(removed.Name, "has been removed")
	if len(c.Terms) > 1 {
		t.Error("a removed member's vote counted")
	}
}

func TestRemovalThatLosesTheMajorityIsRefused(t *testing.T) {
	c := lan(t, 1, "a", "b", "c")
	term := c.start()
	dead, live := c.Hosts[(term.Holder.Index+1)%3], c.Hosts[(term.Holder.Index+2)%3]
	dead.Crash() // so lately that it still counts as answering
	if err := c.command(tenure.OpRemove, live.Name); err == nil || !strings.Contains(err.Error(), "no majority") {
		t.Errorf("removing the live follower gave %v", err)
	}
	if err := c.command(tenure.OpRemove, dead.Name); err != nil {
		t.Error(err)
	}
	c.stillLeads(term)
}

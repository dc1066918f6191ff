package simulator

import (
	"fmt"
	"testing"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/election"
)

// fleet returns three members that stand for nothing, and clients that stand for everything.
func fleet(t *testing.T, clients, shards int) cluster {
	c := lan(t, 1, "a", "b", "c")
	c.Elections = append(c.Elections, Election{Name: "orders", Shards: shards})
	for _, member := range c.Hosts {
		member.Stand(false)
	}
	for i := range clients {
		c.AddClient(fmt.Sprint("client", i))
	}
	return c
}

// owners counts the shards that each host holds, and returns how many have no holder.
func (c cluster) owners() (held map[*Host]int, vacant int) {
	held = map[*Host]int{}
	for shard := range c.Elections[1].Shards {
		if term := c.Leading("orders", shard); term != nil {
			held[term.Holder]++
		} else {
			vacant++
		}
	}
	return held, vacant
}

func (c cluster) spreadOver(hosts int) {
	c.t.Helper()
	held, vacant := c.owners()
	share := c.Elections[1].Shards / hosts
	for host, count := range held {
		if count != share && count != share+1 {
			c.fatalf("%s holds %d shards, where the share is %d", host.Name, count, share)
		}
	}
	if vacant > 0 || len(held) != hosts {
		c.fatalf("%d hosts hold shards, and %d shards are vacant", len(held), vacant)
	}
}

func TestCrashedClientsShardsLandEvenlyAndAtOnce(t *testing.T) {
	c := fleet(t, 5, 200)
	c.start()
	c.spreadOver(5)
	terms := len(c.Terms)
	c.Host("client2").Kill(0)
	c.run(5 * time.Millisecond)
	c.spreadOver(4)
	if c.run(15 * time.Second); len(c.Terms)-terms > 200/5+1 {
		c.fatalf("%d terms began, for 40 shards and one election", len(c.Terms)-terms)
	}
}

func TestClientsOutliveEachMemberWithNoTermLost(t *testing.T) {
	c := fleet(t, 3, 12)
	c.Elections[0].SaveEvery = 100 * time.Millisecond
	c.start()
	terms := len(c.Terms)
	for _, member := range c.Members() {
		member.Wipe()
		c.run(3 * time.Second)
		member.Start()
		c.await("the member has not rejoined", 10*time.Second, func() bool { return member.Snapshot().CaughtUp })
		c.run(time.Second)
	}
	if c.spreadOver(3); len(c.Terms) != terms {
		c.fatalf("%v began", c.Terms[terms])
	}
}

func TestClientThatReachesOneMemberKeepsItsTerm(t *testing.T) {
	c := fleet(t, 2, 2)
	first := c.start()
	c.Cut = func(from, to *Host) bool {
		return from == first.Holder && to.Name != "b" || to == first.Holder && from.Name != "b"
	}
	c.run(10 * time.Second)
	c.stillLeads(first)
}

func TestClientSucceedsInTwoHopsThoughItsOwnMemberDies(t *testing.T) {
	for seed := range uint64(6) {
		c := lan(t, seed, "a", "b", "c")
		c.Host("b").Stand(false)
		c.Host("c").Stand(false)
		c.prefer("a")
		c.AddClient("client")
		first := c.start()
		first.Holder.Kill(0)
		c.next(first, time.Millisecond)
	}
}

func TestIdleTrafficDoesNotFollowTheShards(t *testing.T) {
	idle := func(shards int) int {
		c := fleet(t, 2, shards)
		c.start()
		c.run(5 * time.Second)
		before := c.Packets
		c.run(20 * time.Second)
		return c.Packets - before
	}
	if few, many := idle(2), idle(election.MaxShards); many > few+few/20 {
		t.Errorf("%d packets with 2 shards, and %d with %d", few, many, election.MaxShards)
	}
}

// Members that are slow to answer must not be given still more to do, or a crowd would never get in.
func TestClientsInNoQueueDoNotHurryASlowCluster(t *testing.T) {
	const span = 10 * time.Second
	for name, late := range map[string]struct {
		lost      func(*wire.Message) bool
		perSecond int
	}{
		"opening":    {func(m *wire.Message) bool { return m.GetRequest() != nil }, 1},
		"operations": {func(m *wire.Message) bool { return m.GetRequest().GetBatch() != nil }, 1},
		"renewals":   {func(m *wire.Message) bool { return m.GetRenew() != nil }, 2},
	} {
		c := fleet(t, 0, 1)
		c.Host("a").Stand(true)
		c.start()
		rounds := 0
		c.Drop = func(from string, to *Host, m *wire.Message) bool {
			if from[0] == '@' && to.Name == "a" && m.GetRenew() != nil {
				rounds++
			}
			return from[0] == '@' && late.lost(m)
		}
		c.AddClient("client").Start()
		c.run(2 * time.Second)
		rounds = 0
		if c.run(span); rounds == 0 || rounds > late.perSecond*int(span/time.Second)+1 {
			t.Errorf("while its %s went unanswered, the client sent %d rounds in %v", name, rounds, span)
		}
	}
}

func TestLosingManyClientsCostsFewEntriesForEach(t *testing.T) {
	const clients = 100
	c := fleet(t, clients, 1)
	c.Delay = func(_, _ *Host) time.Duration { return 50 * time.Millisecond }
	c.Host("a").Stand(true)
	c.start()
	c.run(5 * time.Second)
	table := c.Host("a").Snapshot().Table
	before := table.Index
	c.split("a", "b", "c")
	c.await("some clients are left", 10*time.Second, func() bool { return len(table.Sessions) == 3 })
	if entries := table.Index - before; entries > 2*clients+clients/4 { // a revocation and an end
		t.Errorf("the log took %d entries", entries)
	}
}

// A member is left with only the first part of a client's list of elections. A link that flaps does
// that too, since the member keeps one list for each path that the client has used.
func TestFeedThatLacksLaterPartsStartsAgain(t *testing.T) {
	c := fleet(t, 1, 1)
	var forgetLaterParts func()
	c.Drop = func(from string, to *Host, m *wire.Message) bool {
		if from[0] == '@' && m.GetSubscribe().GetPart() == 1 {
			forgetLaterParts = func() {
				c.restart(to.Name)
				to.process.inject(from, m)
			}
		}
		return false
	}
	client := c.start().Holder
	leadAlso := func(name string) {
		c.Elections = append(c.Elections, Election{Name: name, Shards: 1})
		client.Stand(true)
		c.await("no new leader of "+name, 10*time.Second, func() bool { return c.Leading(name, 0) != nil })
	}
	leadAlso("second")
	forgetLaterParts()
	leadAlso("third")
}

// Every disk is lost under a client whose lease outlasts the founders' usual listening.
func TestFoundingWaitsForAClientThatStillLeads(t *testing.T) {
	c := fleet(t, 1, 1)
	c.Grace = time.Minute
	c.Host("client0").Lease, c.Host("client0").Stopping = 30*time.Second, time.Hour
	first := c.start()
	for _, member := range c.Members() {
		member.Wipe()
		member.Stand(true)
	}
	c.run(first.End() - c.Now - 4500*time.Millisecond) // by when it sends only probes
	for _, member := range c.Members() {
		member.Start()
	}
	c.next(first, 15*time.Second)
}

func TestClientsThatStartBeforeTheFoundingOwnTheirShards(t *testing.T) {
	for seed := range uint64(10) {
		c := lan(t, seed, "a")
		c.Elections = []Election{{Name: "orders", Shards: 16}}
		c.Hosts[0].Stand(false)
		for _, host := range []*Host{c.Hosts[0], c.AddClient("one"), c.AddClient("two")} {
			c.After(c.upTo(time.Second), host.Start)
		}
		c.await("some shards are vacant", 8*time.Second, func() bool { return len(c.Terms) >= 16 })
	}
}

func TestDistantClientRidesOutAnOutage(t *testing.T) {
	c := fleet(t, 2, 2)
	c.Delay = func(_, _ *Host) time.Duration { return 60 * time.Millisecond }
	first := c.start()
	c.Isolate(first.Holder)
	c.run(750 * time.Millisecond)
	c.Heal()
	c.run(2 * time.Second)
	c.stillLeads(first)
}

func TestLongRideOutIsRiddenOut(t *testing.T) {
	for _, clients := range []int{0, 2} {
		c := lan(t, 1, "a", "b", "c")
		if clients > 0 {
			c = fleet(t, clients, 2)
		}
		c.RideOut, c.Elections[0].SaveEvery = 30*time.Second, time.Second
		first := c.start()
		c.Isolate(first.Holder)
		c.run(c.RideOut)
		c.Heal()
		c.run(5 * time.Second)
		c.stillLeads(first)
	}
}

// The successor's renewals are answered often enough to keep it from being revoked. Nothing else
// reaches it, so it would never learn that its turn had come.
func TestSuccessorThatOnlyRenewalsReachBlocksNobody(t *testing.T) {
	const answeredFor = 300 * time.Millisecond
	for deafFor := 700 * time.Millisecond; deafFor < 1300*time.Millisecond; deafFor += 50 * time.Millisecond {
		c := fleet(t, 3, 1)
		first := c.start()
		table := c.Host("a").Snapshot().Table
		successor := table.Sessions[table.Elections[election.Default].Shards[0].Queue[1].Session].Name
		c.Drop = func(_ string, to *Host, m *wire.Message) bool {
			return to.Name == successor && (m.GetGrant() == nil || c.Now%(deafFor+answeredFor) > answeredFor)
		}
		first.Holder.Kill(0)
		c.next(first, 20*time.Second)
	}
}

func TestClientThatCannotHearCostsOthersNoTerm(t *testing.T) {
	c := fleet(t, 2, 4)
	c.start()
	c.run(5 * time.Second)
	deaf, cutAt := c.Host("client0"), c.Now
	c.Cut = func(_, to *Host) bool { return to == deaf }
	c.run(5 * time.Second)
	c.spreadOver(1)
	for _, term := range c.Terms {
		if term.Holder != deaf && term.Told > cutAt {
			c.fatalf("%v was told to stop, for %v", term, term.Ending)
		}
	}
}

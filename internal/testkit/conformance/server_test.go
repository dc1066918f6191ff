package conformance

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/election/place"
)

// onServer adds to the suite what only an engine on a server must do. Erase deletes a cluster's records.
func onServer(b backend, erase func(t testing.TB, cluster string)) tests {
	cases := map[string]func(*testing.T, *group){
		"HandoverWaitsForNoLease":            handoverWaitsForNoLease,
		"NamesakesNeverShareATerm":           namesakesNeverShareATerm,
		"FavouriteWithoutServerIsPassedOver": favouriteWithoutServerIsPassedOver,
		"SilentConnectionIsReplaced":         silentConnectionIsReplaced,
		"LateAnswerBeginsNoTerm":             lateAnswerBeginsNoTerm,
		"DeletedRecordsAreWaitedOut":         func(t *testing.T, g *group) { deletedRecordsAreWaitedOut(t, g, erase) },
		"DrainOfAPinnedHolderBeginsOneTerm":  drainOfAPinnedHolderBeginsOneTerm,
	}
	maps.Copy(cases, suite)
	all := tests{}
	for name, test := range cases {
		all[name] = func(t *testing.T) { test(t, newGroup(t, b)) }
	}
	return all
}

// With leases of an hour, none runs out within the test.
func handoverWaitsForNoLease(_ *testing.T, g *group) {
	g.candidates("a")
	g.nextOf("a")
	g.stand(g.start("b", withLease(time.Hour)))
	g.close("a")
	second := g.nextOf("b")
	g.stand(g.start("c", withLease(time.Hour)))
	g.stays(second, time.Second)
	g.close("b")
	g.nextOf("c")
}

func deletedRecordsAreWaitedOut(t *testing.T, g *group, erase func(testing.TB, string)) {
	standInBoth := func(name string) {
		m := g.start(name)
		g.stand(m)
		g.standIn(m, "orders", 2)
		g.spread(caucus.DefaultElection, map[string]int{name: 1})
		g.spread("orders", map[string]int{name: 2})
	}
	standInBoth("a")
	g.cut("a")
	erase(t, g.cluster)
	standInBoth("b") // which has never seen the records
}

// The lead comes back to a while its old lease would still be running.
func drainOfAPinnedHolderBeginsOneTerm(t *testing.T, g *group) {
	g.candidates("a")
	g.nextOf("a")
	g.candidates("b")
	eventually(t, "b is next", func() bool { return slices.Equal(g.members["a"].Status().Succession, []string{"b"}) })
	client := g.client("")
	g.transfer(client, "b")
	g.nextOf("b")
	must(t, client.Drain(g.patient(), "b"))
	g.stays(g.nextOf("a"), time.Second)
}

func namesakesNeverShareATerm(_ *testing.T, g *group) {
	g.candidates("a", "a")
	g.stays(g.next(), 2*g.lease)
}

func favouriteWithoutServerIsPassedOver(_ *testing.T, g *group) {
	g.withMesh("a", "b")
	g.standAll(g.start("a", withPriority(1)), g.start("b"))
	g.nextOf("a")
	g.members["a"].link.Cut()
	g.stays(g.nextOf("b"), place.HoldTime+2*time.Second)
	g.members["a"].link.Heal()
	g.nextOf("a")
}

// The connections that are open lose all that they carry, and new ones work.
func silentConnectionIsReplaced(_ *testing.T, g *group) {
	g.candidates("a")
	first := g.nextOf("a")
	g.candidates("b")
	g.agree(first)
	g.members["a"].link.Silence()
	g.members["b"].link.Silence()
	g.stays(first, g.lease*3/2)
	g.close("a")
	g.nextOf("b")
}

// B's requests land, and it hears nothing of them until another has taken its place.
func lateAnswerBeginsNoTerm(t *testing.T, g *group) {
	g.standAll(g.start("a", withPriority(2)), g.start("b", withPriority(1)), g.start("c"))
	g.nextOf("a")
	eventually(t, "b is next", func() bool { return slices.Equal(g.members["a"].Status().Succession, []string{"b", "c"}) })
	g.members["b"].link.HoldAnswers()
	g.cut("a")
	third := g.nextOf("c")
	g.members["b"].link.Heal()
	g.stays(third, time.Second)
	g.nextOf("b")
}

package conformance

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/internal/election/place"
)

// hostedSuite adds to the suite what only an engine that keeps records must do.
func hostedSuite() map[string]func(*testing.T, *group) {
	cases := map[string]func(*testing.T, *group){
		"HandoverWaitsForNoLease":            handoverWaitsForNoLease,
		"NamesakesNeverShareATerm":           namesakesNeverShareATerm,
		"FavouriteWithoutServerIsPassedOver": favouriteWithoutServerIsPassedOver,
		"LateAnswerBeginsNoTerm":             lateAnswerBeginsNoTerm,
		"DeletedRecordsAreWaitedOut":         deletedRecordsAreWaitedOut,
		"DrainOfAPinnedHolderBeginsOneTerm":  drainOfAPinnedHolderBeginsOneTerm,
	}
	maps.Copy(cases, suite)
	return cases
}

// onServer returns the tests that every real server must pass.
func onServer(b backend) tests {
	all := tests{"SilentConnectionIsReplaced": func(t *testing.T) { silentConnectionIsReplaced(t, newGroup(t, b)) }}
	for name, test := range hostedSuite() {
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

// erase deletes all of the cluster's records.
func (g *group) erase() {
	store, err := g.engine(g.t, g.server).Open(g.cluster)
	must(g.t, err)
	defer store.Close()
	eventually(g.t, "no record is left", func() (empty bool) {
		ctx, cancel := context.WithCancel(g.patient())
		defer cancel()
		_ = store.Watch(ctx, engine.All, func(update engine.Update) { // it ends with the first update
			if update.Snapshot {
				empty = len(update.Records) == 0
				for _, record := range update.Records {
					_ = store.Delete(ctx, record) // the next look shows whether that worked
				}
			}
			cancel()
		})
		return empty
	})
}

func deletedRecordsAreWaitedOut(_ *testing.T, g *group) {
	standInBoth := func(name string) {
		m := g.start(name)
		g.stand(m)
		g.standIn(m, "orders", 2)
		g.spread(caucus.DefaultElection, map[string]int{name: 1})
		g.spread("orders", map[string]int{name: 2})
	}
	standInBoth("a")
	g.cut("a")
	g.erase()
	standInBoth("b") // which has never seen the records
}

// The lead comes back to a while its old lease would still be running.
func drainOfAPinnedHolderBeginsOneTerm(t *testing.T, g *group) {
	g.candidates("a")
	g.nextOf("a")
	g.candidates("b")
	eventually(t, "b is next", func() bool { return slices.Equal(g.members["a"].Status().Succession, []string{"b"}) })
	client := g.client("")
	g.order(client.Transfer, "b")
	g.nextOf("b")
	g.order(client.Drain, "b")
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
	g.members["a"].proxy().Silence()
	g.members["b"].proxy().Silence()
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

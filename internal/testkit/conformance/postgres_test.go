package conformance

import (
	"testing"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/postgres"
)

func postgresBackend(address string) backend {
	return backend{lease: suiteLease, server: address, engine: func(_ testing.TB, address string) caucus.Engine {
		return postgres.New(testserver.PostgresDSN(address))
	}}
}

func postgresTests(t *testing.T, servers chan<- backend) tests {
	server := testserver.StartPostgres(t)
	servers <- postgresBackend(server.Address)
	tests := onServer(postgresBackend(server.Address))
	tests["ThroughPgBouncer"] = func(t *testing.T) {
		shardsSpreadAndFailOver(t, newGroup(t, postgresBackend(testserver.StartPgBouncer(t, server).Address)))
	}
	tests["TermsOutliveARestart"] = termsOutliveARestart
	tests["FailoverToALaggingReplica"] = failoverToALaggingReplica
	tests["Commands"] = func(t *testing.T) {
		runScripts(t, map[string]string{"CAUCUS_ENGINE": "postgres", "CAUCUS_DSN": server.DSN(), "READER": "--engine=postgres"}, "alone", "placed", "cron")
	}
	tests["IdleCostIsLow"] = func(t *testing.T) {
		server := testserver.StartPostgres(t)
		idleCostIsLow(t, postgresBackend(server.Address), func() float64 { return server.Transactions(t) })
	}
	tests["IdleCostIsLowThroughPgBouncer"] = func(t *testing.T) {
		server := testserver.StartPostgres(t)
		idleCostIsLow(t, postgresBackend(testserver.StartPgBouncer(t, server).Address), func() float64 { return server.Transactions(t) })
	}
	return tests
}

func termsOutliveARestart(t *testing.T) {
	server := testserver.StartPostgres(t)
	g := newGroup(t, postgresBackend(server.Address))
	g.lease = 2 * suiteLease // a busy host is slow to start a server
	for _, name := range []string{"a", "b"} {
		m := g.start(name)
		g.stand(m)
		g.standIn(m, "orders", 2)
	}
	shards := g.spread("orders", map[string]int{"a": 1, "b": 1})
	eventually(t, "there is a leader", func() bool { return len(g.owners(caucus.DefaultElection)) == 1 })
	leader := g.owners(caucus.DefaultElection)[0]
	must(t, shards[0].Checkpoint(g.patient(), []byte("before")))
	server.Stop()
	server.Start()
	g.stays(leader, g.lease)
	g.stays(shards[1], 0)
	if saved, err := shards[0].LastCheckpoint(g.patient()); err != nil || string(saved) != "before" {
		t.Errorf("the checkpoint is %q, with the error %v", saved, err)
	}
}

// The replica last heard that the lease was free, and the holder that took it since is cut off.
func failoverToALaggingReplica(t *testing.T) {
	primary := testserver.StartPostgres(t)
	stream := testserver.NewProxy(t, primary.Address)
	g := newGroup(t, postgresBackend(primary.Address))
	g.candidates("a")
	g.nextOf("a")
	g.close("a")
	replica := primary.StartStandby(t, stream.Address)
	stream.Cut()
	g.candidates("b")
	g.nextOf("b")
	replica.Query(t, "SELECT pg_promote()")
	g.cut("b")
	g.server = replica.Address
	g.candidates("c")
	g.nextOf("c")
}

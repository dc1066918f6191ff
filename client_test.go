package caucus_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/engine"
)

// onEachEngine runs a test with candidates x and y, and an operator's client of their cluster.
func onEachEngine(t *testing.T, test func(*testing.T, *bubble, caucus.Client)) {
	t.Run("builtin", func(t *testing.T) {
		inBubble(t, three, func(t *testing.T, b *bubble) {
			b.startAll(nil)
			b.join("x", nil)
			b.join("y", nil)
			test(t, b, b.join("operator", nil).Client())
		})
	})
	t.Run("hosted", func(t *testing.T) {
		inBubble(t, nil, func(t *testing.T, b *bubble) {
			server := new(engine.Memory)
			b.startWith(caucus.Config{Name: "x", Engine: server}, nil)
			b.startWith(caucus.Config{Name: "y", Engine: server}, nil)
			test(t, b, b.startWith(caucus.Config{Name: "operator", Engine: server, Witness: true}, nil).Client())
		})
	})
}

const anyEngineLeads = 20 * time.Second

func TestTransferPinsAndHistorySaysWhy(t *testing.T) {
	onEachEngine(t, func(t *testing.T, b *bubble, client caucus.Client) {
		client.Election = "billing"
		first := within(t, anyEngineLeads, b.leadShards(t.Context(), "billing", 1, time.Second, "x"))
		calls := b.leadShards(t.Context(), "billing", 1, 0, "y")
		time.Sleep(5 * time.Second)
		wantError(t, client.Transfer(t.Context(), "z"), `"z"`)
		wantError(t, client.TransferShard(t.Context(), 1, "y"), "no shard 1")
		must(t, client.Transfer(t.Context(), "y"))
		if len(calls) != 1 || first.term.Valid() {
			t.Fatal("Transfer returned before its effect")
		}
		status, err := client.Status(t.Context())
		if err != nil || status.Leader != "y" || status.Pin != "y" || status.Totals.Pins != 1 {
			t.Errorf("got %+v, %v", status, err)
		}
		must(t, client.Unpin(t.Context()))
		history, err := client.History(t.Context())
		if err != nil || len(history.Terms) != 2 {
			t.Fatalf("got %+v, %v", history, err)
		}
		if was, is := history.Terms[0], history.Terms[1]; was.Token != first.term.Token() || was.Ended == nil || is.Cause != caucus.CauseTransfer || is.Ended != nil {
			t.Errorf("got %+v", history)
		}
	})
}

func TestDrainKeepsTermsAwayUntilUndrain(t *testing.T) {
	onEachEngine(t, func(t *testing.T, b *bubble, client caucus.Client) {
		b.leadShards(t.Context(), "orders", 4, 2*time.Second, "x", "y")
		time.Sleep(anyEngineLeads)
		must(t, client.Drain(t.Context(), "x"))
		if held := b.nodes["x"].Status().Held; held != 0 {
			t.Errorf("Drain returned while x held %d", held)
		}
		time.Sleep(anyEngineLeads)
		status, err := client.Status(t.Context())
		if err != nil || len(status.Elections) != 1 || status.Elections[0].Holders["y"] != 4 || nodeNamed(t, status, "x").Role != caucus.RoleDrained {
			t.Errorf("got %+v, %v", status, err)
		}
		must(t, client.Undrain(t.Context(), "x"))
		if time.Sleep(anyEngineLeads); b.nodes["x"].Status().Held != 2 {
			t.Errorf("got %+v", b.nodes["x"].Status())
		}
	})
}

func TestDeletingAnElectionLetsItsCountChange(t *testing.T) {
	onEachEngine(t, func(t *testing.T, b *bubble, client caucus.Client) {
		var last uint64
		must(t, b.nodes["x"].Election("orders").Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
			last = term.Token()
			wantError(t, client.DeleteElection(ctx, "orders"), "still has candidates")
			return term.Checkpoint(ctx, []byte("cursor"))
		}))
		time.Sleep(5 * time.Second)
		wantError(t, b.nodes["y"].Shards("orders", 2).Lead(t.Context(), idle), "not 2")
		must(t, client.DeleteElection(t.Context(), "orders"))
		time.Sleep(time.Second)
		next := within(t, anyEngineLeads, b.leadShards(t.Context(), "orders", 2, 0, "y"))
		if saved, err := next.term.LastCheckpoint(next.ctx); saved != nil || err != nil || next.term.Token() <= last {
			t.Errorf("token %d after %d has the checkpoint %q: %v", next.term.Token(), last, saved, err)
		}
	})
}

func TestClientDoesNothingOnceItsContextHasEnded(t *testing.T) {
	inBubble(t, one, func(t *testing.T, b *bubble) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		for _, node := range []*caucus.Node{b.start("a", nil), b.startWith(caucus.Config{Name: "solo", Solo: true}, nil)} {
			within(t, firstLeader, b.lead(t.Context(), 0, node.Name()))
			err := node.Client().Drain(ended, node.Name())
			if time.Sleep(time.Second); !errors.Is(ended.Err(), err) || node.Term() == nil {
				t.Errorf("%s: got %v, and the drained nodes %q", node.Name(), err, node.Status().Drained)
			}
		}
	})
}

func TestUnconfirmedTransferDescribesItsOwnElection(t *testing.T) {
	onEachEngine(t, func(t *testing.T, b *bubble, client caucus.Client) {
		client.Election = "billing"
		within(t, anyEngineLeads, b.leadShards(t.Context(), "billing", 1, 0, "x")).term.SetBusy(true)
		b.leadShards(t.Context(), "billing", 1, 0, "y")
		time.Sleep(5 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), anyEngineLeads)
		defer cancel()
		wantError(t, client.Transfer(ctx, "y"), "the status was: x leads")
	})
}

func TestClientRefusesBadInputAtOnce(t *testing.T) {
	client := caucus.Client{Engine: new(engine.Memory)}
	_, noAddress := caucus.Client{}.Status(t.Context())
	_, badAddress := caucus.Client{Join: []string{"nowhere"}}.History(t.Context())
	_, badElection := caucus.Client{Engine: client.Engine, Election: "a b"}.Status(t.Context())
	for want, err := range map[string]error{
		"no peers": noAddress, "nowhere": badAddress, `"a b"`: badElection,
		"no shard -1":   client.TransferShard(t.Context(), -1, "a"),
		"no shard 4096": client.UnpinShard(t.Context(), 4096),
		`name ""`:       client.Drain(t.Context(), ""),
		"name is empty": client.DeleteElection(t.Context(), ""),
		"no-port":       client.AddMember(t.Context(), "d", "no-port"),
	} {
		if wantError(t, err, want); !errors.Is(err, caucus.ErrConfig) {
			t.Errorf("%v does not match ErrConfig", err)
		}
	}
}

// otherEngine is a second kind of server.
type otherEngine struct{ engine.Memory }

type otherStore struct{ engine.Store }

func (e *otherEngine) Open(cluster string) (engine.Store, error) {
	store, err := e.Memory.Open(cluster)
	return otherStore{store}, err
}

func (s otherStore) Info() engine.Info {
	info := s.Store.Info()
	info.Kind = "other"
	return info
}

func TestNewcomerWithAnotherEngineRefusesToStand(t *testing.T) {
	use := func(server caucus.Engine) func(*caucus.Config) {
		return func(config *caucus.Config) {
			if config.Engine = server; server != nil {
				config.DataDir = ""
			}
		}
	}
	for name, engines := range map[string]func() (old, next caucus.Engine){
		"from the members": func() (_, _ caucus.Engine) { return nil, new(engine.Memory) },
		"to the members":   func() (_, _ caucus.Engine) { return new(engine.Memory), nil },
		"between servers":  func() (_, _ caucus.Engine) { return new(engine.Memory), new(otherEngine) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, three, func(t *testing.T, b *bubble) {
				old, next := engines()
				var log logBook
				b.start("a", func(config *caucus.Config) { use(old)(config); log.attach(config) })
				b.start("b", use(old))
				b.start("c", use(old))
				first := within(t, anyEngineLeads, b.lead(t.Context(), 0, "a"))
				time.Sleep(5 * time.Second)
				must(t, b.nodes["c"].Close())
				newcomer := b.start("c", use(next))
				wantError(t, newcomer.Lead(t.Context(), func(context.Context, *caucus.Term) error {
					return errors.New("the newcomer led")
				}), "stop every node first")
				time.Sleep(5 * time.Second)
				if first.ctx.Err() != nil || newcomer.Err() == nil || !strings.Contains(log.String(), "another engine") {
					t.Errorf("the old term: %v; the newcomer: %v; the log:\n%s", context.Cause(first.ctx), newcomer.Err(), &log)
				}
			})
		})
	}
}

func TestRecordOfADeadHolderNamesNoLeader(t *testing.T) {
	inBubble(t, nil, func(t *testing.T, b *bubble) {
		server := new(engine.Memory)
		b.startWith(caucus.Config{Name: "x", Engine: server, RideOut: 4 * time.Second}, nil)
		client := b.startWith(caucus.Config{Name: "operator", Engine: server, Witness: true}, nil).Client()
		within(t, anyEngineLeads, b.lead(t.Context(), 20*time.Second, "x"))
		time.Sleep(2 * time.Second)
		if status, err := client.Status(t.Context()); err != nil || status.Leader != "x" || !status.Ready || status.RideOut != 4000 {
			t.Errorf("got %+v, %v", status, err)
		}
		_ = b.nodes["x"].Close() // its work outlasts the grace
		time.Sleep(anyEngineLeads)
		if status, err := client.Status(t.Context()); err != nil || status.Leader != "" || status.Ready {
			t.Errorf("got %+v, %v", status, err)
		}
	})
}

func TestAnElectionCanBeDeletedAsSoonAsItsLastCandidateHasStopped(t *testing.T) {
	onEachEngine(t, func(t *testing.T, b *bubble, client caucus.Client) {
		for _, client := range []caucus.Client{client, b.nodes["x"].Client()} {
			must(t, b.nodes["x"].Election("orders").Lead(t.Context(), func(ctx context.Context, term *caucus.Term) error {
				return term.Checkpoint(ctx, []byte("cursor"))
			}))
			must(t, client.DeleteElection(t.Context(), "orders"))
		}
	})
}

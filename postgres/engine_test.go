package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/engine/enginetest"
	"github.com/caucus/caucus/internal/testkit/storetest"
	"github.com/caucus/caucus/internal/testkit/testserver"
	"github.com/caucus/caucus/postgres"
)

func open(t *testing.T, dsn string) *storetest.Store { return storetest.Open(t, postgres.New(dsn)) }

func TestOnOneServer(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	storetest.Together(t, map[string]func(*testing.T){
		"conformance": func(t *testing.T) { enginetest.Run(t, postgres.New(server.DSN())) },
		"conformance through PgBouncer": func(t *testing.T) {
			enginetest.Run(t, postgres.New(testserver.StartPgBouncer(t, server).DSN()))
		},
		"conformance with hostile session settings": func(t *testing.T) {
			settings := "&default_transaction_isolation=serializable&standard_conforming_strings=off&bytea_output=escape&synchronous_commit=off"
			enginetest.Run(t, postgres.New(server.DSN()+settings))
		},
		"a silent connection": func(t *testing.T) {
			proxy := testserver.NewProxy(t, server.Address)
			storetest.SurvivesSilence(t, postgres.New(testserver.PostgresDSN(proxy.Address)), proxy)
		},
		"confirming leaves no dead rows":      func(t *testing.T) { testNoDeadRows(t, server) },
		"a dropped table is made again":       func(t *testing.T) { testTableIsMade(t, server) },
		"a pooled session is left as found":   func(t *testing.T) { testPooledSession(t, server) },
		"a change with no notification shows": func(t *testing.T) { testLostNotification(t, server) },
		"dead processes leave no rows":        func(t *testing.T) { testProcessRows(t, server) },
		"faults are named":                    func(t *testing.T) { testFaults(t, server) },
	})
}

func testNoDeadRows(t *testing.T, server *testserver.Postgres) {
	server.Query(t, "CREATE SCHEMA idle")
	store := open(t, server.DSN()+"&search_path=idle")
	record := store.Create(engine.Default)
	for range 50 {
		store.Must(store.Confirm(record))
		store.Must(store.Store.(engine.Confirmer).Announce(t.Context(), "a"))
	}
	// Each new version of a row would have a new place.
	if places := server.Query(t, "SELECT ctid FROM idle.caucus_records"); places != "(0,1)\n(0,2)" {
		t.Errorf("the rows have moved to %s", places)
	}
}

func testProcessRows(t *testing.T, server *testserver.Postgres) {
	server.Query(t, "CREATE SCHEMA restarts")
	for _, process := range []string{"a", "b", "c"} {
		store := open(t, server.DSN()+"&search_path=restarts")
		store.Must(store.Store.(engine.Confirmer).Announce(t.Context(), process))
	}
	if names := server.Query(t, "SELECT name FROM restarts.caucus_records"); names != "c" {
		t.Errorf("there are rows for %q", names)
	}
}

// The confirmations come often enough to keep the watch from polling of its own accord.
func testLostNotification(t *testing.T, server *testserver.Postgres) {
	server.Query(t, "CREATE SCHEMA unheard")
	store := open(t, server.DSN()+"&search_path=unheard")
	session, watch := store.Create("session"), store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	store.Create("table")
	watch.Await(engine.Intact)
	var confirming sync.WaitGroup
	t.Cleanup(confirming.Wait)
	confirming.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			_ = store.Store.(engine.Confirmer).Confirm(t.Context(), session) // the last is cancelled
		}
	})
	time.Sleep(time.Second) // for the watch to start listening
	server.Query(t, "DELETE FROM unheard.caucus_records WHERE name = 'table'")
	watch.Await(engine.Missing)
}

func testTableIsMade(t *testing.T, server *testserver.Postgres) {
	server.Query(t, "CREATE SCHEMA fresh")
	var starting sync.WaitGroup
	for range 6 {
		store := open(t, server.DSN()+"&search_path=fresh")
		starting.Go(func() {
			if err := store.Check(t.Context(), engine.Access{Write: true}); err != nil {
				t.Errorf("one of several nodes that start at once: %v", err)
			}
		})
	}
	starting.Wait()
	store := open(t, server.DSN()+"&search_path=fresh")
	record, watch := store.Create(engine.Default), store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	server.Query(t, "DROP TABLE fresh.caucus_records")
	watch.Await(engine.Missing)
	store.WantConflict(store.Confirm(record))
	store.Create(engine.Default)
	watch.Await(engine.Intact)
}

func testPooledSession(t *testing.T, server *testserver.Postgres) {
	pooled := &testserver.Postgres{Address: testserver.StartPgBouncer(t, server).Address}
	const state = "SELECT current_setting('search_path'), (SELECT count(*) FROM pg_listening_channels()), " +
		"(SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name ~ 'commit|timeout')"
	before := pooled.Query(t, state)
	store := open(t, pooled.DSN()+"&search_path=public")
	record, watch := store.Create(engine.Default), store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	store.Must(store.Delete(t.Context(), record))
	watch.Await(engine.Missing)
	for range 6 {
		if after := pooled.Query(t, state); after != before {
			t.Fatalf("a session's state was %s, and is now %s", before, after)
		}
	}
}

func testFaults(t *testing.T, server *testserver.Postgres) {
	const password = testserver.PostgresPassword
	server.Query(t, `CREATE ROLE guest LOGIN PASSWORD '`+password+`'; CREATE SCHEMA empty; CREATE SCHEMA closed; CREATE SCHEMA shown;
		CREATE SCHEMA alien; CREATE TABLE alien.caucus_records (id int); GRANT USAGE ON SCHEMA empty, closed, shown TO guest`)
	for _, schema := range []string{"closed", "shown"} {
		open(t, server.DSN()+"&search_path="+schema).Create(engine.Default)
	}
	server.Query(t, "GRANT SELECT ON shown.caucus_records TO guest")
	guest := strings.Replace(server.DSN(), "postgres:"+password, "guest:"+password, 1) + "&search_path="
	for dsn, want := range map[string]string{
		strings.Replace(server.DSN(), password, password+"-2", 1):  "password authentication failed.*check the user, the password",
		strings.Replace(server.DSN(), "/postgres?", "/absent?", 1): `"absent" does not exist.*create it`,
		strings.Replace(server.DSN(), "disable", "require", 1):     "refused TLS.*sslmode",
		testserver.PostgresDSN(testserver.FreeAddress(t)):          "connection refused; check the host",
		server.DSN() + "&search_path=absent":                       `schema "absent" does not exist.*search_path`,
		server.DSN() + "&search_path=alien":                        "not made by Caucus",
		server.DSN() + "&default_transaction_read_only=on":         "read-only.*connect to the primary",
		guest + "empty":  `GRANT CREATE ON SCHEMA empty TO "guest"`,
		guest + "closed": `GRANT SELECT, INSERT, UPDATE, DELETE ON closed.caucus_records TO "guest"', or grant only SELECT for status`,
		guest + "shown":  `GRANT SELECT, INSERT, UPDATE, DELETE ON shown.caucus_records TO "guest"`,
	} {
		store := open(t, dsn)
		err := store.Check(t.Context(), engine.Access{Write: true})
		if storetest.WantError(t, err, want); errors.Is(err, engine.ErrDenied) != strings.Contains(want, "GRANT") {
			t.Errorf("%v is classed wrongly", err)
		}
		if text := fmt.Sprint(err, store.Info()); strings.Contains(text, password) || strings.Contains(text, "\n") {
			t.Errorf("the message shows the password, or has several lines: %s", text)
		}
	}
	for _, schema := range []string{"shown", "empty"} {
		if err := open(t, guest+schema).Check(t.Context(), engine.Access{Scope: engine.All}); err != nil {
			t.Errorf("a reader of the schema %s: %v", schema, err)
		}
	}
}

func TestABadStringIsNeverQuoted(t *testing.T) {
	for dsn, want := range map[string]string{
		"":                                                   "is empty",
		"postgres://me:sec@ret@127.0.0.1/db":                 "%40",
		"postgres://me:12/secret@127.0.0.1/db":               "%2F",
		"postgres://me:12?secret@127.0.0.1/db":               "%3F",
		"postgres://me:secret%zz@127.0.0.1/db":               "percent-encoded",
		"postgres://me:secret@127.0.0.1:port/db":             "port|PORT",
		"postgres://me:secret@127.0.0.1/db?sslmode=yes":      "check its sslmode",
		"postgres://127.0.0.1/db?search_path=a%22b":          "name a schema",
		"host=127.0.0.1 password=my secret":                  "password='PASSWORD'",
		"host=127.0.0.1 password='secret":                    "password='PASSWORD'",
		"host=127.0.0.1 password=secret sslrootcert=/absent": "sslrootcert",
		"secret": "postgres://USER",

		"host=127.0.0.1 dbname= password=secret":                 "password has become part of",
		"host=127.0.0.1 user= password=secret":                   "password has become part of",
		"host=127.0.0.1;user=me;Password=secret":                 "password has become part of",
		"host=127.0.0.1 search_path= password=secret":            "password has become part of",
		"Host=127.0.0.1;Password=secret":                         "password has become part of",
		"postgres://127.0.0.1/db&password=secret":                "password has become part of",
		"postgres://127.0.0.1/db;password=secret":                "password has become part of",
		"jdbc:postgresql://127.0.0.1/db?user=me&password=secret": "postgres://USER",
		"postgresql+psycopg://me:secret@127.0.0.1/db?ssl=true":   "postgres://USER",
	} {
		_, err := postgres.New(dsn).Open("job")
		if storetest.WantError(t, err, want); strings.Contains(fmt.Sprint(err), "sec") {
			t.Errorf("the error for %q shows the password: %v", dsn, err)
		}
	}
}

func TestARestartMakesRecordsSuspect(t *testing.T) {
	t.Parallel()
	server := testserver.StartPostgres(t)
	direct, pooled := open(t, server.DSN()), open(t, testserver.StartPgBouncer(t, server).DSN())
	before := direct.Create(engine.Default)
	pooled.Must(pooled.Confirm(before))
	server.Stop()
	server.Start()
	server.Await()
	for _, store := range []*storetest.Store{direct, pooled} {
		store.Eventually("a confirmation is refused", func(ctx context.Context) bool {
			return errors.Is(store.Store.(engine.Confirmer).Confirm(ctx, before), engine.ErrConflict)
		})
	}
	after := direct.Want(engine.Default, engine.Suspect)
	if string(after.Data) != string(before.Data) || after.Lease != before.Lease {
		t.Errorf("the record was %+v, and is now %+v", before, after)
	}
	pooled.Write(after, before)
	direct.Want(engine.Default, engine.Intact)
}

// The replica has the record as released, and never hears that it was taken again.
func TestAFailoverThatLosesAWriteIsNoticed(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	link := testserver.NewProxy(t, primary.Address)
	released := open(t, primary.DSN()).Write(engine.Record{Name: engine.Default}, engine.Record{Data: []byte("released")})
	standby := primary.StartStandby(t, link.Address)
	storetest.WantError(t, open(t, standby.DSN()).Check(t.Context(), engine.Access{}), "standby.*connect to the primary")

	store := open(t, testserver.PostgresDSN(standby.Address+","+primary.Address))
	link.Cut()
	held := store.Write(released, storetest.Held)
	primary.Stop()
	standby.Query(t, "SELECT pg_promote()")
	store.Eventually("the new primary is found", func(ctx context.Context) bool {
		_, err := store.Read(ctx, engine.Default)
		return err == nil
	})
	if found := store.Want(engine.Default, engine.Suspect); string(found.Data) != "released" {
		t.Fatalf("the write was not lost: %q", found.Data)
	}
	store.WantConflict(store.Confirm(held))
	_, err := store.Swap(t.Context(), released, storetest.Held)
	store.WantConflict(err)
}

func TestAPrimaryWithoutItsSynchronousReplicaConfirmsNothing(t *testing.T) {
	t.Parallel()
	primary := testserver.StartPostgres(t)
	store := open(t, primary.DSN()+"&synchronous_commit=off")
	record := store.Create(engine.Default)
	primary.Query(t, "ALTER SYSTEM SET synchronous_standby_names = 'lost'")
	primary.Query(t, "SELECT pg_reload_conf()")
	for confirmed, deadline := make(chan error, 1), time.Now().Add(time.Minute); time.Now().Before(deadline); {
		go func() { confirmed <- store.Confirm(record) }()
		for len(confirmed) == 0 {
			primary.Query(t, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
		}
		// The first few may pass before the server has taken in the setting.
		if err := <-confirmed; err != nil {
			storetest.WantError(t, err, "has not reached the synchronous replicas")
			return
		}
	}
	t.Error("confirmations do not wait for the replica")
}

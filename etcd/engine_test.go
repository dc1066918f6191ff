package etcd_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/engine/enginetest"
	"github.com/caucus/caucus/etcd"
	"github.com/caucus/caucus/internal/testkit/storetest"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

func TestOnEachRelease(t *testing.T) {
	releases := map[string]func(*testing.T){}
	for i, binary := range testserver.EtcdBinaries(t) {
		releases[fmt.Sprint("etcd", i)] = func(t *testing.T) { testRelease(t, testserver.EtcdOptions{Binary: binary, Volatile: true}) }
	}
	storetest.Together(t, releases)
}

func testRelease(t *testing.T, options testserver.EtcdOptions) {
	server := testserver.StartEtcd(t, options)
	storetest.Together(t, map[string]func(*testing.T){
		"conformance": func(t *testing.T) { enginetest.Run(t, etcd.New(server.Client(t))) },
		"a silent connection": func(t *testing.T) {
			proxy := testserver.NewProxy(t, server.Members[0].Address)
			storetest.SurvivesSilence(t, etcd.New(server.Client(t, proxy.Address)), proxy)
		},
		"a watch that alone is silent": func(t *testing.T) { testSilentWatch(t, server) },
		"cancelled watches":            func(t *testing.T) { testCancelledWatches(t, options) },
		"a paused member":              func(t *testing.T) { testPausedMember(t, options) },
		"values of others":             func(t *testing.T) { testValuesOfOthers(t, server.Client(t)) },
		"a namespaced client":          func(t *testing.T) { testNamespace(t, server) },
		"idle":                         func(t *testing.T) { testIdle(t, options) },
		"an empty etcd":                func(t *testing.T) { testComesBackEmpty(t, options) },
		"logins and rights":            func(t *testing.T) { testAuth(t, options) },
	})
}

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func testValuesOfOthers(t *testing.T, client *clientv3.Client) {
	store := storetest.OpenCluster(t, etcd.New(client), "job")
	put := func(value string) int64 {
		return must[*clientv3.PutResponse](t)(client.Put(t.Context(), "/caucus/job", value)).Header.Revision
	}
	const lease = 5 * time.Second
	for value, want := range map[string]engine.Record{
		`{"cluster":"job","holder":"a_x","length":5000000000,"token":7,"sent":1}`: {State: engine.Foreign, Holder: "a_x", Lease: lease, Token: 7},
		`{"cluster":"job","cause":3}`:                                        {State: engine.Foreign},
		`{"cluster":"job","holder":"a_x","length":5000000000,"vacant":true}`: {State: engine.Suspect, Holder: "a_x", Lease: lease},
		``:              {State: engine.Suspect},
		"caucus/2\n{\"": {State: engine.Suspect},
	} {
		put(value)
		got := store.Want(engine.Default, want.State)
		if got.Holder != want.Holder || got.Lease != want.Lease || got.Token != want.Token {
			t.Errorf("%s was read as %+v", value, got)
		}
		store.Write(got, engine.Record{Data: []byte(`{"cluster":"job"}`)})
		stored := must[*clientv3.GetResponse](t)(client.Get(t.Context(), "/caucus/job")).Kvs[0].Value
		if json.Valid(stored) {
			t.Errorf("the first release could decode %q", stored)
		}
	}
	if revision := put(`{"cluster":"job","holder":"a_x","length":5000000000}`); store.Want(engine.Default, engine.Foreign).Token != uint64(revision) {
		t.Error("the token of the first release's claim is not its revision")
	}
	put("someone else's data")
	_, err := store.Read(t.Context(), engine.Default)
	storetest.WantError(t, err, "/caucus/job holds something other")
}

func testNamespace(t *testing.T, server *testserver.Etcd) {
	client := server.Client(t)
	client.KV, client.Watcher = namespace.NewKV(client.KV, "team"), namespace.NewWatcher(client.Watcher, "team")
	store := storetest.OpenCluster(t, etcd.New(client), "job")
	store.Must(store.Confirm(store.Create(engine.Default)))
	watch := store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	must[*clientv3.DeleteResponse](t)(server.Client(t).Delete(t.Context(), "team/caucus/job"))
	watch.Await(engine.Missing)
}

func testIdle(t *testing.T, options testserver.EtcdOptions) {
	server := testserver.StartEtcd(t, options)
	client := server.Client(t)
	status := func() *clientv3.StatusResponse {
		return must[*clientv3.StatusResponse](t)(client.Status(t.Context(), server.Members[0].Endpoint))
	}
	store := storetest.Open(t, etcd.New(client))
	record, watch := store.Create(engine.Default), store.StartWatch(engine.All)
	before := status()
	const confirmations = 30
	for range confirmations {
		store.Must(store.Confirm(record))
		time.Sleep(200 * time.Millisecond) // together, longer than a watch may be silent
	}
	after := status()
	if after.Header.Revision != before.Header.Revision || after.RaftIndex < before.RaftIndex+confirmations {
		t.Errorf("%d confirmations made %d revisions and %d entries of the log, want none and one each",
			confirmations, after.Header.Revision-before.Header.Revision, after.RaftIndex-before.RaftIndex)
	}
	store.Must(store.Delete(t.Context(), record))
	watch.Await(engine.Missing)
}

// deafAtFirst is a client's watcher whose first stream, with its two watchers, brings nothing.
type deafAtFirst struct {
	clientv3.Watcher
	calls atomic.Int32
}

func (d *deafAtFirst) Watch(ctx context.Context, key string, options ...clientv3.OpOption) clientv3.WatchChan {
	if d.calls.Add(1) <= 2 {
		return nil
	}
	return d.Watcher.Watch(ctx, key, options...)
}

// The calls work, so without what the confirmation finds, the watch would time out and show nothing.
func testSilentWatch(t *testing.T, server *testserver.Etcd) {
	client := server.Client(t)
	client.Watcher = &deafAtFirst{Watcher: client.Watcher}
	store := storetest.Open(t, etcd.New(client))
	session, watch := store.Create("session"), store.StartWatch(engine.All)
	watch.Await(engine.Intact)
	store.Create("table")
	store.Must(store.Confirm(session))
	watch.Await(engine.Intact)
}

// Each watch is cancelled just as its watchers are being made.
func testCancelledWatches(t *testing.T, options testserver.EtcdOptions) {
	server := testserver.StartEtcd(t, options)
	store := storetest.Open(t, etcd.New(server.Client(t)))
	for i := range 50 {
		ctx, cancel := context.WithCancel(t.Context())
		_ = store.Watch(ctx, engine.All, func(engine.Update) { time.AfterFunc(time.Duration(i)*20*time.Microsecond, cancel) })
		cancel()
	}
	store.Eventually("etcd has no stream left", func(context.Context) bool {
		return server.Metric(t, "etcd_debugging_mvcc_watch_stream_total") == 0
	})
}

// A second server stands in for the first one after it has lost its data.
func testComesBackEmpty(t *testing.T, options testserver.EtcdOptions) {
	first, second := testserver.StartEtcd(t, options), testserver.StartEtcd(t, options)
	client := first.Client(t)
	store := storetest.Open(t, etcd.New(client))
	record := store.Create(engine.Default)
	store.Create("other")
	watch := store.StartWatch(engine.All)
	watch.Await(engine.Intact)

	usurper := storetest.Open(t, etcd.New(second.Client(t))).Write(engine.Record{Name: engine.Default}, engine.Record{Holder: "b"})
	client.SetEndpoints(second.Endpoints()...)
	first.Members[0].Stop()
	storetest.WantError(t, watch.AwaitEnd(), "revision has fallen|silent")
	if usurper.Revision == record.Revision {
		t.Errorf("the revision %s came twice", record.Revision)
	}
	store.WantConflict(store.Confirm(record))
}

// The client sends calls to each member in turn, and would go on sending every third to the paused one.
func testPausedMember(t *testing.T, options testserver.EtcdOptions) {
	options.Members = 3
	server := testserver.StartEtcd(t, options)
	store := storetest.Open(t, etcd.New(server.Client(t)))
	record := store.Create(engine.Default)
	server.Members[(server.Leader()+1)%3].Pause()
	store.Eventually("six confirmations in a row succeed", func(ctx context.Context) bool {
		for range 6 {
			if store.Store.(engine.Confirmer).Confirm(ctx, record) != nil {
				return false
			}
		}
		return true
	})
}

func testAuth(t *testing.T, options testserver.EtcdOptions) {
	options.RootPassword = "root-password"
	options.Extra = func(int) (args, env []string) { return []string{"--auth-token-ttl", "2"}, nil }
	server := testserver.StartEtcd(t, options)
	ctx, root := t.Context(), server.Client(t)
	etcd.New(root) // its login expires too
	must[*clientv3.AuthUserAddResponse](t)(root.UserAdd(ctx, "job", "sesame"))
	must[*clientv3.AuthRoleAddResponse](t)(root.RoleAdd(ctx, "job"))
	must[*clientv3.AuthUserGrantRoleResponse](t)(root.UserGrantRole(ctx, "job", "job"))
	grant := func(key, end string, right clientv3.PermissionType) {
		must[*clientv3.AuthRoleGrantPermissionResponse](t)(root.RoleGrantPermission(ctx, "job", key, end, right))
	}
	grant("/caucus/job", "", clientv3.PermissionType(clientv3.PermReadWrite))
	grant("/caucus/shown", "", clientv3.PermissionType(clientv3.PermRead))
	grant("/caucus/wide", "", clientv3.PermissionType(clientv3.PermReadWrite))
	grant("/caucus/wide/", "/caucus/wide0", clientv3.PermissionType(clientv3.PermReadWrite))
	config := server.Config()
	config.Username, config.Password = "job", "sesame"
	client := must[*clientv3.Client](t)(clientv3.New(config))
	t.Cleanup(func() { _ = client.Close() })
	open := func(cluster string) *storetest.Store { return storetest.OpenCluster(t, etcd.New(client), cluster) }

	store := open("job")
	store.Must(store.Check(ctx, engine.Access{Write: true}))
	store.Must(open("shown").Check(ctx, engine.Access{}))
	store.Must(open("wide").Check(ctx, engine.Access{Scope: engine.All, Write: true}))
	storetest.WantDenied(t, store.Check(ctx, engine.Access{Scope: engine.All}), "permission denied.*readwrite --prefix /caucus/job/'")
	storetest.WantDenied(t, open("shown").Check(ctx, engine.Access{Write: true}), "permission denied.*readwrite /caucus/shown', or only read for status")

	record := store.Create(engine.Default)
	time.Sleep(4 * time.Second) // the login expires
	record = store.Write(record, storetest.Held)
	time.Sleep(4 * time.Second)
	watch := store.StartWatch(engine.DefaultOnly)
	watch.Await(engine.Intact)
	store.Eventually("a confirmation shows, with the rights to just one key", func(ctx context.Context) bool {
		confirmer := store.Store.(engine.Confirmer)
		silence, err := confirmer.Silence(ctx, record)
		return confirmer.Confirm(ctx, record) == nil && err == nil && silence < time.Second
	})
	store.Must(store.Delete(ctx, record))
	watch.Await(engine.Missing)
}

func TestAnUnreachableServerIsNamed(t *testing.T) {
	client := must[*clientv3.Client](t)(clientv3.New(clientv3.Config{Endpoints: []string{testserver.FreeAddress(t)}, Logger: zap.NewNop()}))
	t.Cleanup(func() { _ = client.Close() })
	storetest.WantError(t, storetest.Open(t, etcd.New(client)).Check(t.Context(), engine.Access{}), "refused.*check the endpoints")
}

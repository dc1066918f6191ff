// Package enginetest checks that an engine keeps the promises on which Caucus's own rest.
package enginetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caucus/caucus/engine"
)

// timeout bounds each test. It allows for a machine that is very busy.
const timeout = time.Minute

// Run tests an engine against its real server, in a few seconds. The tests run side by side, each in
// clusters of its own with names that begin with "enginetest-", and leave their records behind.
func Run(t *testing.T, e engine.Engine) {
	var running sync.WaitGroup
	for name, test := range map[string]func(*fixture){
		"InfoAndCheck":                testInfoAndCheck,
		"CreateOnce":                  testCreateOnce,
		"SwapOnlyTheLatest":           testSwapOnlyTheLatest,
		"RevisionsNeverRepeat":        testRevisionsNeverRepeat,
		"DeleteOnlyTheLatest":         testDeleteOnlyTheLatest,
		"DataIsOpaque":                testDataIsOpaque,
		"NamesAreDistinct":            testNamesAreDistinct,
		"OneWinnerPerRevision":        testOneWinnerPerRevision,
		"CancelledCallsFail":          testCancelledCallsFail,
		"WatchShowsEveryKind":         testWatchShowsEveryKind,
		"WatchKeepsOrder":             testWatchKeepsOrder,
		"WatchKeepsToItsScope":        testWatchKeepsToItsScope,
		"ConfirmOnlyTheLatest":        testConfirmOnlyTheLatest,
		"SilenceFollowsConfirms":      testSilenceFollowsConfirms,
		"AbsenceFollowsAnnouncements": testAbsenceFollowsAnnouncements,
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				test(&fixture{T: t, ctx: ctx, engine: e, cluster: "enginetest-" + strings.ToLower(rand.Text()[:10])})
			})
		})
	}
	running.Wait()
}

// fixture is one test, with a cluster that has no records yet.
type fixture struct {
	*testing.T
	ctx     context.Context
	engine  engine.Engine
	cluster string
}

func (f *fixture) must(what string, err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("%s: %v", what, err)
	}
}

func (f *fixture) wantConflict(what string, err error) {
	f.Helper()
	if !errors.Is(err, engine.ErrConflict) {
		f.Fatalf("%s returned %v, want ErrConflict", what, err)
	}
}

// open returns a store of its own, as another node would have.
func (f *fixture) open() engine.Store { return f.openCluster(f.cluster) }

func (f *fixture) openCluster(cluster string) engine.Store {
	f.Helper()
	store, err := f.engine.Open(cluster)
	f.must("Open", err)
	f.Cleanup(store.Close)
	return store
}

func named(name string) engine.Record { return engine.Record{Name: name} }

func holding(data string) engine.Record {
	return engine.Record{Data: []byte(data), Holder: "a_1", Lease: 2500 * time.Millisecond}
}

// write swaps, and checks the record that comes back.
func (f *fixture) write(store engine.Store, old, next engine.Record) engine.Record {
	f.Helper()
	stored, err := store.Swap(f.ctx, old, next)
	f.must("Swap of "+old.Name, err)
	if stored.Revision == "" || stored.Revision == old.Revision {
		f.Fatalf("Swap from the revision %q returned the revision %q", old.Revision, stored.Revision)
	}
	next.Name, next.Revision, next.State = old.Name, stored.Revision, engine.Intact
	f.wantRecord("Swap", stored, next)
	return stored
}

// wantStored reads a record, checks it, and returns it as read.
func (f *fixture) wantStored(store engine.Store, want engine.Record) engine.Record {
	f.Helper()
	got, err := store.Read(f.ctx, want.Name)
	f.must("Read of "+want.Name, err)
	f.wantRecord("Read", got, want)
	return got
}

func (f *fixture) wantRecord(what string, got, want engine.Record) {
	f.Helper()
	if got.Name != want.Name || got.Revision != want.Revision || got.State != want.State ||
		got.Holder != want.Holder || got.Lease != want.Lease || !bytes.Equal(got.Data, want.Data) {
		const form = "%q, %v at %q, held by %q for %v, with %d bytes %.40q"
		f.Fatalf("%s gave "+form+"\nwant "+form, what,
			got.Name, got.State, got.Revision, got.Holder, got.Lease, len(got.Data), got.Data,
			want.Name, want.State, want.Revision, want.Holder, want.Lease, len(want.Data), want.Data)
	}
}

package enginetest

import (
	"context"
	"slices"
	"strconv"

	"github.com/caucus/caucus/engine"
)

// watcher is a watch that lasts until its test ends.
type watcher struct {
	*fixture
	updates chan engine.Update
	ended   chan error
}

func (f *fixture) watch(store engine.Store, scope engine.Scope) *watcher {
	ctx, cancel := context.WithCancel(f.ctx)
	w := &watcher{f, make(chan engine.Update, 1000), make(chan error, 1)}
	go func() {
		defer close(w.ended)
		w.ended <- store.Watch(ctx, scope, func(update engine.Update) { w.updates <- update })
	}()
	f.Cleanup(func() {
		cancel()
		<-w.ended
	})
	return w
}

func (w *watcher) next(awaited string) engine.Update {
	w.Helper()
	select {
	case update := <-w.updates:
		return update
	case err := <-w.ended:
		w.Fatalf("the watch ended before it showed %s: %v", awaited, err)
		return engine.Update{}
	}
}

func (w *watcher) wantSnapshot(want ...engine.Record) {
	w.Helper()
	update := w.next("a snapshot")
	if !update.Snapshot || len(update.Records) != len(want) {
		w.Fatalf("the first update has %d records and Snapshot %v, want a snapshot of %d", len(update.Records), update.Snapshot, len(want))
	}
	for _, record := range want {
		i := slices.IndexFunc(update.Records, func(r engine.Record) bool { return r.Name == record.Name })
		if i < 0 {
			w.Fatalf("the snapshot lacks %q", record.Name)
		}
		w.wantRecord("the snapshot", update.Records[i], record)
	}
}

// until returns the records that the watch shows, of which the last is the wanted one.
func (w *watcher) until(want engine.Record) (shown []engine.Record) {
	w.Helper()
	for {
		update := w.next("a change of " + want.Name)
		if update.Snapshot {
			w.Fatal("a second snapshot came")
		}
		for _, record := range update.Records {
			if shown = append(shown, record); record.Name == want.Name && record.Revision == want.Revision {
				w.wantRecord("the watch", record, want)
				return shown
			}
		}
	}
}

func testWatchShowsEveryKind(f *fixture) {
	writer, follower := f.open(), f.open()
	w := f.watch(follower, engine.All)
	w.wantSnapshot()
	for _, name := range bothKinds {
		shown := w.until(f.write(writer, named(name), holding("created")))
		changed := f.write(follower, shown[len(shown)-1], holding("changed"))
		w.until(changed)
		f.must("Delete", writer.Delete(f.ctx, changed))
		w.until(named(name))
		w.until(f.write(writer, named(name), holding("made again")))
	}
}

// testWatchKeepsOrder begins the watch amid the writes, where a gap after the snapshot would be.
func testWatchKeepsOrder(f *fixture) {
	const writes = 12
	writer := f.open()
	for _, name := range bothKinds {
		var w *watcher
		record := named(name)
		for count := range writes {
			if record = f.write(writer, record, holding(strconv.Itoa(count))); count == writes/3 {
				w = f.watch(f.open(), engine.All)
			}
		}
		for last := writes / 3; last < writes-1; {
			for _, shown := range w.next("the last write").Records {
				if count, _ := strconv.Atoi(string(shown.Data)); shown.Name == name && count < last {
					f.Fatalf("the watch showed write %d after write %d", count, last)
				} else if shown.Name == name {
					last = count
				}
			}
		}
	}
}

func testWatchKeepsToItsScope(f *fixture) {
	store := f.open()
	first, other := f.write(store, named(engine.Default), holding("one")), f.write(store, named("other"), holding("one"))
	narrow, wide := f.watch(store, engine.DefaultOnly), f.watch(store, engine.All)
	narrow.wantSnapshot(first)
	wide.wantSnapshot(first, other)
	for _, name := range bothKinds {
		f.write(f.openCluster(f.cluster+"-2"), named(name), holding("another cluster's"))
	}
	for _, record := range wide.until(f.write(store, other, holding("two"))) {
		if string(record.Data) == "another cluster's" {
			f.Errorf("the watch showed %q of another cluster", record.Name)
		}
	}
	for _, record := range narrow.until(f.write(store, first, holding("two"))) {
		if record.Name != engine.Default || string(record.Data) == "another cluster's" {
			f.Errorf("the watch of the default record showed %q with %q", record.Name, record.Data)
		}
	}
}

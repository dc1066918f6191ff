package enginetest

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/caucus/caucus/engine"
)

// bothKinds are names of the two kinds that engines tend to store differently.
var bothKinds = []string{engine.Default, "other"}

func testInfoAndCheck(f *fixture) {
	store := f.open()
	if info := store.Info(); info.Kind == "" || info.Location == "" || info.RideOut <= 0 || info.MaxData < 128<<10 {
		f.Errorf("Info is %+v; it needs a kind, a location, a ride-out and room for 128 KiB", info)
	}
	for _, scope := range []engine.Scope{engine.DefaultOnly, engine.All} {
		f.must("Check for reading", store.Check(f.ctx, engine.Access{Scope: scope}))
		f.must("Check for writing", store.Check(f.ctx, engine.Access{Scope: scope, Write: true}))
	}
	f.watch(store, engine.All).wantSnapshot()
	record := f.write(store, named(engine.Default), holding("one"))
	f.must("Check", store.Check(f.ctx, engine.Access{Scope: engine.All, Write: true}))
	f.wantStored(store, record)
}

func testCreateOnce(f *fixture) {
	a, b := f.open(), f.open()
	for _, name := range bothKinds {
		missing := f.wantStored(b, named(name))
		created := f.write(a, named(name), holding("one"))
		_, err := b.Swap(f.ctx, missing, holding("two"))
		f.wantConflict("a second creation", err)
		f.wantStored(b, created)
	}
}

func testSwapOnlyTheLatest(f *fixture) {
	a, b := f.open(), f.open()
	for _, name := range bothKinds {
		first := f.write(a, named(name), holding("one"))
		released := f.write(b, f.wantStored(b, first), engine.Record{Data: []byte("two")})
		_, err := a.Swap(f.ctx, first, holding("three"))
		f.wantConflict("a Swap from an old revision", err)
		f.wantStored(a, released)
	}
}

func testRevisionsNeverRepeat(f *fixture) {
	store := f.open()
	for _, name := range bothKinds {
		var earlier []engine.Record
		for range 2 {
			record := named(name)
			for range 2 {
				record = f.write(store, record, holding("the same"))
				for _, old := range earlier {
					if old.Revision == record.Revision {
						f.Fatalf("the revision %q came twice", old.Revision)
					}
					_, err := store.Swap(f.ctx, old, holding("late"))
					f.wantConflict("a Swap from an old revision with the same content", err)
				}
				earlier = append(earlier, record)
			}
			f.must("Delete", store.Delete(f.ctx, record))
		}
	}
}

func testDeleteOnlyTheLatest(f *fixture) {
	store := f.open()
	for _, name := range bothKinds {
		first := f.write(store, named(name), holding("one"))
		second := f.write(store, first, holding("two"))
		f.wantConflict("a Delete of an old revision", store.Delete(f.ctx, first))
		f.must("Delete", store.Delete(f.ctx, f.wantStored(store, second)))
		f.wantConflict("a second Delete", store.Delete(f.ctx, second))
		_, err := store.Swap(f.ctx, second, holding("three"))
		f.wantConflict("a Swap of a deleted record", err)
		f.wantStored(store, named(name))
	}
}

func testDataIsOpaque(f *fixture) {
	store := f.open()
	everyByte := make([]byte, store.Info().MaxData)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	record := named(engine.Default)
	for _, data := range [][]byte{
		nil, []byte("\n"), []byte(`{"it's": "<text>\\"}; --`), everyByte, bytes.Repeat([]byte("<"), len(everyByte)),
	} {
		next := holding(string(data))
		next.Holder = `it's "any" \ text, é`
		record = f.wantStored(store, f.write(store, record, next))
	}
	if _, err := store.Swap(f.ctx, record, holding(string(everyByte)+"!")); err == nil || errors.Is(err, engine.ErrConflict) {
		f.Fatalf("a Swap of more than MaxData returned %v", err)
	}
	f.wantStored(store, record)
}

func testNamesAreDistinct(f *fixture) {
	long := strings.Repeat("x", engine.MaxName-1)
	names := []string{engine.Default, "Default", "a", "A", "a/b", "a.b", "a-b", "a_b", "a b", "%", `'"\`, "/", long + "1", long + "2"}
	stores, written := map[string]engine.Store{}, map[string][]engine.Record{}
	for _, suffix := range []string{"", "-a", ".a", "a"} {
		stores[suffix] = f.openCluster(f.cluster + suffix)
		for _, name := range names {
			written[suffix] = append(written[suffix], f.write(stores[suffix], named(name), holding(suffix+" "+name)))
		}
	}
	for suffix, records := range written {
		f.watch(stores[suffix], engine.All).wantSnapshot(records...)
	}
}

// testOneWinnerPerRevision has nodes race to count. A stale read, or two swaps from one revision,
// shows as a count that is too low.
func testOneWinnerPerRevision(f *fixture) {
	const nodes, each = 4, 8
	var running sync.WaitGroup
	for range nodes {
		store := f.open()
		running.Go(func() {
			for won, least := 0, 0; won < each; {
				record, err := store.Read(f.ctx, engine.Default)
				count, _ := strconv.Atoi(string(record.Data)) // a missing record counts as zero
				if err != nil || count < least {
					f.Errorf("Read gave %d (%v) after %d was written", count, err, least)
					return
				}
				least = count + 1 // by this node or by the one that beats it
				if _, err = store.Swap(f.ctx, record, holding(strconv.Itoa(least))); err == nil {
					won++
				} else if !errors.Is(err, engine.ErrConflict) {
					f.Errorf("Swap: %v", err)
					return
				}
			}
		})
	}
	running.Wait()
	record, err := f.open().Read(f.ctx, engine.Default)
	f.must("Read", err)
	if string(record.Data) != strconv.Itoa(nodes*each) {
		f.Errorf("%d swaps succeeded, and the count is %s", nodes*each, record.Data)
	}
}

func testCancelledCallsFail(f *fixture) {
	store := f.open()
	record := f.write(store, named(engine.Default), holding("one"))
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	if _, err := store.Read(ctx, engine.Default); err == nil {
		f.Error("a cancelled Read succeeded")
	}
	if err := store.Watch(ctx, engine.All, func(engine.Update) {}); err == nil {
		f.Error("a cancelled Watch returned nil")
	}
	f.wantStored(store, record)
}

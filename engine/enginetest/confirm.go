package enginetest

import (
	"time"

	"github.com/caucus/caucus/engine"
)

// confirmers returns two stores, unless the engine's holders renew by writing.
func (f *fixture) confirmers() (holder, follower engine.Confirmer, ok bool) {
	holder, ok = f.open().(engine.Confirmer)
	follower, _ = f.open().(engine.Confirmer)
	return holder, follower, ok
}

func testConfirmOnlyTheLatest(f *fixture) {
	holder, follower, ok := f.confirmers()
	if !ok {
		return
	}
	for _, name := range bothKinds {
		record := f.write(holder, named(name), holding("held"))
		f.must("Confirm", holder.Confirm(f.ctx, record))
		f.must("a second Confirm", holder.Confirm(f.ctx, record))
		challenged := f.write(follower, f.wantStored(follower, record), holding("held"))
		f.wantConflict("a Confirm after a challenge", holder.Confirm(f.ctx, record))
		f.must("Delete", follower.Delete(f.ctx, challenged))
		f.wantConflict("a Confirm of a deleted record", holder.Confirm(f.ctx, challenged))
		f.wantStored(follower, named(name))
	}
}

func testSilenceFollowsConfirms(f *fixture) {
	holder, follower, ok := f.confirmers()
	if !ok {
		return
	}
	record := f.write(holder, named(engine.Default), holding("held"))
	f.wantHint("Silence", func() error { return holder.Confirm(f.ctx, record) },
		func() (time.Duration, error) { return follower.Silence(f.ctx, record) })
}

func testAbsenceFollowsAnnouncements(f *fixture) {
	candidate, holder, ok := f.confirmers()
	if !ok {
		return
	}
	f.wantHint("Absence", func() error { return candidate.Announce(f.ctx, "a") }, func() (time.Duration, error) {
		f.must("Announce of another process", holder.Announce(f.ctx, "b"))
		return holder.Absence(f.ctx, "a")
	})
	f.watch(holder, engine.All).wantSnapshot()
}

// wantHint checks that an age is short while signs of life are given, and grows while they are not.
func (f *fixture) wantHint(name string, sign func() error, age func() (time.Duration, error)) {
	await := func(what string, alive bool) {
		for {
			if alive {
				f.must("giving a sign of life", sign())
			}
			time.Sleep(100 * time.Millisecond)
			got, err := age()
			f.must("waiting for "+name+" to "+what, err)
			if short := got < time.Second; short == alive {
				return
			}
		}
	}
	await("be short", true)
	await("grow", false)
	await("be short again", true)
}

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
	await := func(what string, confirming bool, reached func(time.Duration) bool) {
		for {
			if confirming {
				f.must("Confirm", holder.Confirm(f.ctx, record))
			}
			time.Sleep(100 * time.Millisecond)
			silence, err := follower.Silence(f.ctx, record)
			f.must("waiting for Silence to "+what, err)
			if reached(silence) {
				return
			}
		}
	}
	short := func(silence time.Duration) bool { return silence < time.Second }
	await("be short", true, short)
	await("grow", false, func(silence time.Duration) bool { return !short(silence) })
	await("be short again", true, short)
}

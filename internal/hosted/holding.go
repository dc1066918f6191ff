package hosted

import (
	"context"
	"errors"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// With a renewal every quarter of the lease, and another try every tenth until one lands, a
	// term rides out an outage of over a third of the lease.
	renewalsPerLease = 4
	triesPerLease    = 10

	maxToken = 1<<53 - 1
)

// holding is what a node remembers of its own writes.
type holding struct {
	retryAt clock.Time   // no write on the same entry before then
	claims  int          // how many are under way
	ended   tenure.Cause // why the latest term ended
	pin     string
	heir    string
}

// mine reports whether the record names this process.
func (k *Keeper) mine() bool { return k.sight.Held() && k.sight.Holder == k.identity }

// holds reports whether the record is that of the term in the seat.
func (k *Keeper) holds() bool { return k.mine() && k.sight.term.Token == k.seat.Hold().Token }

// see acts on a new entry, whether it came from a swap, a read or the watch.
func (k *Keeper) see(entry Entry) {
	earlier := k.sight.term
	k.sight.takeIn(k.now, entry, k.length)
	k.holding.retryAt = 0
	if term := k.sight.term; term != earlier && term.Cause == tenure.Latency {
		k.placement.mover.Moved(k.now)
	}
	deadline := entry.Sent.Add(tenure.Usable(k.length))
	switch {
	case k.holds():
		k.seat.Extend(k.now, deadline)
	case k.seat.Occupied():
		k.seat.Abandon(k.now, tenure.Failover)
	case k.mine() && entry.Claims():
		// Each revision is seen once, so no release of this one can be on its way.
		h := &k.holding
		h.ended, h.pin, h.heir = entry.Cause, entry.Pin, ""
		if entry.Revision > maxToken {
			k.setup.Logger.Error("cannot lead: the server's revision is too large for a token", "revision", entry.Revision)
		} else if k.seat.Take(k.now, entry.Revision, deadline) {
			k.placement.mover.Reset()
		}
	}
}

// write sends the write that is wanted, if any. It does not wait for an earlier try, which may be
// stuck on a dead server. Both rest on the same revision, so one lands at most.
func (k *Keeper) write() {
	next, wanted := k.nextRecord()
	if !wanted || !k.due(k.holding.retryAt) {
		return
	}
	k.holding.retryAt = k.now.Add(k.length / triesPerLease)
	k.due(k.holding.retryAt)
	claims := 0
	if next.Claims() {
		claims = 1
	}
	k.holding.claims += claims
	old, sent := k.sight.Entry, k.now
	k.request(func(ctx context.Context) {
		entry, err := k.store.Swap(ctx, old, next)
		k.drive(func() {
			k.holding.claims -= claims
			k.swapped(sent, old, entry, err)
		})
	})
}

func (k *Keeper) swapped(sent clock.Time, old, entry Entry, err error) {
	if !errors.Is(err, ErrConflict) {
		k.answered(&k.contact.writes, sent, err)
		k.hear(entry)
		return
	}
	k.answered(&k.contact.writes, sent, nil)
	if k.sight.Revision == old.Revision {
		k.read()
	}
}

func (k *Keeper) nextRecord() (next Record, wanted bool) {
	s, h := &k.sight, &k.holding
	own := Record{Holder: k.identity, Length: k.length, Sent: k.now}
	switch {
	case k.holds():
		own.Token, own.Cause, own.Pin = s.term.Token, s.term.Cause, h.pin
		return own, k.seat.Renewing(k.now) && (h.pin != s.Pin || k.due(s.Sent.Add(k.renewEvery())))
	case k.seat.Occupied():
		return Record{}, false
	case k.mine():
		// The work has returned, or the claim was confirmed too late for any to begin.
		release := Record{Cause: h.ended, Heir: h.heir}
		if h.pin != k.setup.Name {
			release.Pin = h.pin
		}
		return release, true
	case !k.seat.Profile().Eligible():
		return Record{}, false
	case s.missing():
		// It may have been deleted under a holder. Waiting and then creating it would not do, since
		// it could come and go again unseen. Only a record that exists has a revision to compare.
		own.Vacant, own.Length = true, s.honour
		return own, true
	}
	return k.contend(own)
}

// contend returns what a candidate writes over a record that is not its own.
func (k *Keeper) contend(claim Record) (next Record, wanted bool) {
	s := &k.sight
	if !k.due(s.freeAt) {
		return Record{}, false
	}
	claim.Cause = s.nextCause()
	start, ahead := k.turn()
	if ahead > 0 && !s.released() {
		// A better candidate that started later has not yet waited the record out itself. Releasing
		// it tells all at once that it is free.
		return Record{Cause: claim.Cause}, k.due(start.Add(k.length / triesPerLease))
	}
	if s.released() && s.Pin == k.setup.Name {
		claim.Pin = s.Pin
	}
	return claim, k.due(start.Add(time.Duration(min(ahead, maxTurns)) * k.renewEvery()))
}

func (k *Keeper) renewEvery() time.Duration { return k.length / renewalsPerLease }

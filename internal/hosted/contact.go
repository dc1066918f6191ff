package hosted

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const (
	// A start tries this often and this long, so that one silent server among several cannot fail it.
	firstTries   = 3
	firstTimeout = 4 * time.Second
)

var errSilent = errors.New("the server does not answer")

// contact is how a node's dealings with the server are going.
type contact struct {
	heardAt       clock.Time // of the latest answer or event
	pollAt        clock.Time
	reads, writes outcome
	logged        bool // the present trouble

	stopWatch   context.CancelFunc // nil while there is no watch
	watchAt     clock.Time
	watchBroken bool
}

// outcome is the result of the latest request of one kind that has had one.
type outcome struct {
	sent clock.Time
	err  error
}

func firstRead(ctx context.Context, store Store, write bool) (entry Entry, err error) {
	for range firstTries {
		attempt, cancel := context.WithTimeout(ctx, firstTimeout)
		if err = store.Check(attempt, write); err == nil {
			entry, err = store.Read(attempt)
		}
		timedOut := attempt.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !timedOut {
			return entry, err
		}
	}
	return Entry{}, errors.New("the server does not answer; check its address, and that it has a quorum")
}

// request runs a call in the background. An answer that takes longer than a lease is of no use.
func (k *Keeper) request(call func(context.Context)) {
	k.requests.Go(func() {
		ctx, cancel := context.WithTimeout(k.ctx, k.length)
		defer cancel()
		call(ctx)
	})
}

func (k *Keeper) answered(latest *outcome, sent clock.Time, err error) {
	if err == nil {
		k.contact.heardAt, k.contact.reads.err = k.now, nil
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errSilent
	}
	if sent >= latest.sent {
		*latest = outcome{sent, err}
	}
}

// hear takes in an entry unless it has been overtaken.
func (k *Keeper) hear(entry Entry) {
	if entry.Revision > k.sight.newest {
		k.see(entry)
	}
}

// read fetches the record. A read that nothing has overtaken is believed whatever its revision,
// which is how a deletion, or a server restored from a backup, is noticed.
func (k *Keeper) read() {
	sent, version, quiet := k.now, k.sight.version, k.now >= k.quietAt()
	k.request(func(ctx context.Context) {
		entry, err := k.store.Read(ctx)
		k.drive(func() {
			k.answered(&k.contact.reads, sent, err)
			switch {
			case err != nil:
			case version != k.sight.version:
				k.hear(entry)
			case entry.Revision != k.sight.Revision:
				k.see(entry)
				if stop := k.contact.stopWatch; quiet && stop != nil {
					stop() // it has missed a change, so it hangs on a dead server
				}
			}
		})
	})
}

// quietAt is when two renewals in a row have failed to show.
func (k *Keeper) quietAt() clock.Time {
	return k.contact.heardAt.Add(k.sight.honour / renewalsPerLease * 2)
}

// keepInTouch keeps a watch open. While that shows renewals, a follower sends no requests.
func (k *Keeper) keepInTouch() {
	c := &k.contact
	if c.stopWatch == nil && k.due(c.watchAt) {
		k.watch()
	}
	quiet, refused := k.due(k.quietAt()), c.writes.err != nil && !k.holds()
	if (quiet || refused) && k.due(c.pollAt) {
		c.pollAt = k.now.Add(k.renewEvery())
		k.due(c.pollAt)
		if quiet {
			k.read()
		} else {
			k.checkWrites()
		}
	}
	k.logTrouble()
}

// checkWrites finds out whether a node whose write failed is fit to be handed the lead again.
func (k *Keeper) checkWrites() {
	sent := k.now
	k.request(func(ctx context.Context) {
		if k.store.Check(ctx, true) == nil {
			k.drive(func() { k.contact.writes = outcome{sent: max(sent, k.contact.writes.sent)} })
		}
	})
}

func (k *Keeper) watch() {
	c := &k.contact
	ctx, stop := context.WithCancel(k.ctx)
	c.stopWatch, c.watchAt = stop, k.now.Add(k.renewEvery())
	k.requests.Go(func() {
		defer stop()
		err := k.store.Watch(ctx, func(entry Entry) { k.drive(func() { k.watched(entry) }) })
		k.drive(func() {
			c.stopWatch = nil
			if err != nil && ctx.Err() == nil && !c.watchBroken {
				c.watchBroken = true
				k.setup.Logger.Warn("the watch on the record broke", "cause", err)
			}
		})
	})
}

func (k *Keeper) watched(entry Entry) {
	k.contact.watchBroken = false
	if entry.missing() {
		k.read() // a deletion has no revision by which to tell whether it is news
		return
	}
	k.answered(&k.contact.reads, k.now, nil)
	k.hear(entry)
}

// trouble returns what keeps this node from using the server, if anything does.
func (k *Keeper) trouble() error {
	c := &k.contact
	if err := cmp.Or(c.writes.err, c.reads.err); err != nil {
		return err
	}
	if k.due(k.quietAt().Add(k.renewEvery())) {
		return errSilent
	}
	return nil
}

func (k *Keeper) logTrouble() {
	err := k.trouble()
	switch {
	case err != nil && !k.contact.logged:
		k.setup.Logger.Warn("cannot use the engine", "record", k.store.String(), "cause", err)
	case err == nil && k.contact.logged:
		k.setup.Logger.Info("the engine works again")
	}
	k.contact.logged = err != nil
}

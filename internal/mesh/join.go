package mesh

import (
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// While some members answer, the join addresses are tried this often for the sake of the others,
// whose listed addresses may be out of this client's reach.
const rejoinPause = 5 * time.Second

// joinAddress is one entry of ClientConfig.Join.
type joinAddress struct {
	addr     string
	dialling bool
	triedAt  clock.Time
	retryAt  clock.Time // no sooner than this
	failures int        // since the client last had a link
}

// joinIfNeeded dials the join addresses while any member is missing.
func (c *Client) joinIfNeeded(now clock.Time) {
	linked, missing := c.census(now)
	for _, j := range c.joins {
		if linked {
			j.failures = 0
			c.setOwnTrouble(j.addr, nil)
		}
		if missing && !j.dialling && now >= j.retryAt && (!linked || now.Sub(j.triedAt) >= rejoinPause) {
			j.dialling, j.triedAt = true, now
			c.workers.Go(func() { c.join(j) })
		}
	}
}

// census reports whether any member has been heard lately, and whether any is missing.
func (c *Client) census(now clock.Time) (linked, missing bool) {
	for _, p := range c.peers {
		down := c.down(now, p)
		linked, missing = linked || !down && now.Sub(p.heardAt) <= clientPatience, missing || down
	}
	return linked, missing || len(c.peers) == 0
}

// join looks a join address up afresh, and dials each host that it names.
func (c *Client) join(j *joinAddress) {
	targets, err := c.socket.resolve(c.ctx, j.addr)
	failures := make([]error, len(targets))
	var dials sync.WaitGroup
	for i, target := range targets {
		dials.Go(func() { failures[i] = c.joinAt(j.addr, target) })
	}
	dials.Wait()
	for _, failure := range failures {
		err = moreTelling(err, failure)
	}
	c.update(func(now clock.Time) {
		j.dialling, j.retryAt = false, now.Add(pauseAfter(j.failures, err))
		j.failures++
		if linked, _ := c.census(now); !linked && !errors.Is(err, errLater) {
			if errors.Is(err, ErrSilent) && c.isPeersAddress(j.addr) {
				err = nil // the peer's own trouble says so
			}
			c.setOwnTrouble(j.addr, err)
		}
		c.tendAt = min(c.tendAt, j.retryAt)
	})
}

// joinAt makes a link to whichever member is at target, unless there is one already.
func (c *Client) joinAt(addr string, target netip.AddrPort) error {
	var needed bool
	c.update(func(now clock.Time) { needed = !c.linkedAt(now, target) })
	if !needed {
		return errLater
	}
	targets := []netip.AddrPort{target}
	done, err := c.approach(c.ctx, addr, targets)
	if err != nil {
		return err
	}
	defer done()
	turn, ok := c.awaitTurn(c.ctx, targets)
	if !ok {
		return silentError(addr)
	}
	defer turn.end()
	return c.shakeHands(c.ctx, addr, targets, turn.patience, "", func(now clock.Time, name string) *peer {
		if c.peers[name] == nil {
			c.peers[name] = &peer{name: name, addr: target.String()}
			c.makeDirect(c.peers[name], route.MaxAssembly)
		}
		c.peers[name].joinedAt, c.tendAt = target, now
		return c.peers[name]
	})
}

func (c *Client) isPeersAddress(addr string) bool {
	for _, p := range c.peers {
		if p.addr == addr {
			return true
		}
	}
	return false
}

func (c *Client) linkedAt(now clock.Time, addr netip.AddrPort) bool {
	for _, p := range c.peers {
		if !c.down(now, p) && p.current != nil && p.current.addr == addr {
			return true
		}
	}
	return false
}

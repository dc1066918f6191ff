package route

import (
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/replay"
)

const (
	fragmentSize = 1120
	maxFragments = (MaxPayload + fragmentSize - 1) / fragmentSize
	// For each origin: how many lives may have packets in flight, and how many messages may be in pieces.
	maxLives    = 4
	maxPartials = 4
	// A message still in pieces after this long has lost one.
	assemblyTime = 5 * time.Second
)

// inbox turns one origin's fragments, with their copies, into messages.
type inbox struct {
	lives    []*lifeWindow
	partials []*partial
}

type lifeWindow struct {
	life life
	replay.Window
}

// partial is a message of which some fragments have come.
type partial struct {
	life        life
	firstSerial uint64
	lastIndex   byte
	began       clock.Time
	missing     uint64 // a bit for each fragment
	payload     []byte
	size        int
}

// admit reports whether this is a fragment's first copy.
func (in *inbox) admit(e *envelope) bool {
	for _, known := range in.lives {
		if known.life == e.life {
			return known.Admit(e.serial)
		}
	}
	window := &lifeWindow{life: e.life}
	in.lives = pushNewest(in.lives, window, maxLives)
	return window.Admit(e.serial)
}

// assemble returns the message once this fragment completes it.
func (in *inbox) assemble(now clock.Time, e *envelope, fragment []byte) (payload []byte, whole bool) {
	if e.lastIndex == 0 {
		return fragment, true
	}
	if e.index > e.lastIndex || e.lastIndex >= maxFragments || len(fragment) > fragmentSize {
		return nil, false
	}
	firstSerial := e.serial - uint64(e.index)
	at := slices.IndexFunc(in.partials, func(p *partial) bool {
		return p.life == e.life && p.firstSerial == firstSerial && p.lastIndex == e.lastIndex
	})
	if at < 0 {
		count := int(e.lastIndex) + 1
		at, in.partials = 0, pushNewest(in.partials, &partial{
			life: e.life, firstSerial: firstSerial, lastIndex: e.lastIndex, began: now,
			missing: 1<<count - 1, payload: make([]byte, count*fragmentSize),
		}, maxPartials)
	}
	p, offset := in.partials[at], int(e.index)*fragmentSize
	p.size = max(p.size, offset+copy(p.payload[offset:], fragment))
	if p.missing &^= 1 << e.index; p.missing != 0 {
		return nil, false
	}
	in.partials = slices.Delete(in.partials, at, at+1)
	return p.payload[:p.size], true
}

func (in *inbox) expire(now clock.Time) {
	in.partials = slices.DeleteFunc(in.partials, func(p *partial) bool { return now.Sub(p.began) > assemblyTime })
}

// pushNewest puts item first in a list, and drops the oldest to stay within limit.
func pushNewest[T any](list []T, item T, limit int) []T {
	return append([]T{item}, list[:min(len(list), limit-1)]...)
}

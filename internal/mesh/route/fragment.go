package route

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/replay"
)

// MaxAssembly bounds the bytes of one member's messages that are still in pieces. It has room for
// a burst of 32 of the longest, however the network shuffles them.
const MaxAssembly = 32 * maxFragments * fragmentSize

const (
	fragmentSize = 1120
	maxFragments = (MaxPayload + fragmentSize - 1) / fragmentSize
	// For each origin: how many lives may have packets in flight, and how many messages may be in pieces.
	maxLives    = 4
	maxPartials = 128
	// A message still in pieces after this long has lost one.
	assemblyTime = 5 * time.Second
)

// piece places a fragment in its message.
type piece struct {
	life             life
	serial           uint64 // counts the origin's fragments
	index, lastIndex byte
}

func (p piece) append(b []byte) []byte {
	return append(binary.AppendUvarint(p.life.append(b), p.serial), p.index, p.lastIndex)
}

func (d *decoder) piece() piece { return piece{d.life(), d.uvarint(), d.byte(), d.byte()} }

// split yields a message's fragments, and counts each in serial.
func split(origin life, serial *uint64, payload []byte) iter.Seq2[piece, []byte] {
	return func(yield func(piece, []byte) bool) {
		if len(payload) > MaxPayload {
			panic("route: payload longer than MaxPayload")
		}
		lastIndex := max(len(payload)-1, 0) / fragmentSize
		for index := range lastIndex + 1 {
			*serial++
			fragment := payload[index*fragmentSize : min((index+1)*fragmentSize, len(payload))]
			if !yield(piece{origin, *serial, byte(index), byte(lastIndex)}, fragment) {
				return
			}
		}
	}
}

// inbox turns one origin's fragments, with their copies, into messages.
type inbox struct {
	limit    int // on the bytes of all partials
	lives    []*lifeWindow
	partials []*partial // newest first
}

type lifeWindow struct {
	life life
	replay.Window
}

// partial is a message of which some fragments have come.
type partial struct {
	first   piece
	began   clock.Time
	missing uint64 // a bit for each fragment
	payload []byte
	size    int
}

// admit reports whether this is a fragment's first copy.
func (in *inbox) admit(p piece) bool {
	for _, known := range in.lives {
		if known.life == p.life {
			return known.Admit(p.serial)
		}
	}
	window := &lifeWindow{life: p.life}
	in.lives = pushNewest(in.lives, window, maxLives)
	return window.Admit(p.serial)
}

// assemble returns the message once this fragment completes it.
func (in *inbox) assemble(now clock.Time, p piece, fragment []byte) (payload []byte, whole bool) {
	if p.lastIndex == 0 {
		return fragment, true
	}
	if p.index > p.lastIndex || p.lastIndex >= maxFragments || len(fragment) > fragmentSize {
		return nil, false
	}
	first := piece{p.life, p.serial - uint64(p.index), 0, p.lastIndex}
	at := slices.IndexFunc(in.partials, func(m *partial) bool { return m.first == first })
	if at < 0 {
		at = 0
		in.begin(now, first)
	}
	m, offset := in.partials[at], int(p.index)*fragmentSize
	m.size = max(m.size, offset+copy(m.payload[offset:], fragment))
	if m.missing &^= 1 << p.index; m.missing != 0 {
		return nil, false
	}
	in.partials = slices.Delete(in.partials, at, at+1)
	return m.payload[:m.size], true
}

// begin makes room for a new message, at the cost of the oldest.
func (in *inbox) begin(now clock.Time, first piece) {
	count := int(first.lastIndex) + 1
	in.partials = slices.Insert(in.partials, 0, &partial{
		first: first, began: now, missing: 1<<count - 1, payload: make([]byte, count*fragmentSize),
	})
	bytes := 0
	for i, m := range in.partials {
		if bytes += len(m.payload); i > 0 && bytes > in.limit || i == maxPartials {
			in.partials = slices.Delete(in.partials, i, len(in.partials))
			return
		}
	}
}

func (in *inbox) expire(now clock.Time) {
	in.partials = slices.DeleteFunc(in.partials, func(m *partial) bool { return now.Sub(m.began) > assemblyTime })
}

// pushNewest puts item first in a list, and drops the oldest to stay within limit.
func pushNewest[T any](list []T, item T, limit int) []T {
	return append([]T{item}, list[:min(len(list), limit-1)]...)
}

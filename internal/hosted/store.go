// Package hosted keeps a lease in one record on a server, such as etcd or Kubernetes.
//
// The record changes only by compare-and-swap. Its holder may act for nine tenths of the recorded
// length from the moment at which it sent a write that took effect. Anyone else may replace the
// record once it is released, or once they have themselves seen it unchanged for the whole length.
// No host reads another's clock, and nothing rests on the server's sense of time.
//
// A stale or lost answer costs only time: a swap that rests on an old revision fails.
package hosted

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/tenure"
)

// Record is what the candidates share. Its JSON form is what servers store.
type Record struct {
	// Holder names a process. It is empty once the lease is released.
	Holder string        `json:"holder,omitempty"`
	Length time.Duration `json:"length,omitempty"`
	// Vacant marks a record under which nobody leads, but which must be waited out all the same,
	// since it stands in for one that was lost.
	Vacant bool `json:"vacant,omitempty"`
	// Token is zero in the write that claims the lease, whose own revision is the token.
	Token uint64 `json:"token,omitempty"`
	// Sent is when the holder sent this write, on its own clock. It means nothing to others, but lets
	// the holder credit a write whose answer was lost. It is zero if the holder is not Caucus.
	Sent clock.Time `json:"sent,omitempty"`
	// Cause is why the term began, or in a release, why it ended.
	Cause tenure.Cause `json:"cause,omitempty"`
	Pin   string       `json:"pin,omitempty"`
	// Heir, in a release, is the member that gets the first turn.
	Heir string `json:"heir,omitempty"`
}

// Held reports whether the record names a leader.
func (r Record) Held() bool { return r.Holder != "" && !r.Vacant }

// Claims reports whether writing the record begins a term.
func (r Record) Claims() bool { return r.Held() && r.Token == 0 }

// name returns the holder's node name, or another program's identity, safe to print.
func (r Record) name() string {
	name := r.Holder
	if cut := strings.LastIndexByte(name, '_'); r.Sent != 0 && cut > 0 {
		name = name[:cut]
	}
	if strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
		return strconv.Quote(name)
	}
	return name
}

// Entry is a record at one revision. The zero Entry means that there is no record.
type Entry struct {
	Record
	// Revision rises with every write, also across a deletion.
	Revision uint64
	// Object is the store's own, for its next swap.
	Object any
}

func (e Entry) missing() bool  { return e.Revision == 0 }
func (e Entry) released() bool { return !e.missing() && e.Holder == "" }

// ErrConflict means that the record is no longer at the revision that a swap expected.
var ErrConflict = errors.New("the record has changed")

// Store is one record on a server. It is safe for concurrent use.
type Store interface {
	// String names the record and its server, for messages.
	String() string
	// Length returns the lease to use, given the shortest that is wanted, or zero for the default.
	Length(shortest time.Duration) time.Duration
	// Check tries what a node needs, and changes nothing.
	Check(ctx context.Context, write bool) error
	// Read returns the record as it was at some instant during the call.
	Read(ctx context.Context) (Entry, error)
	// Swap replaces exactly the old entry. After any error but ErrConflict, it may yet take effect.
	Swap(ctx context.Context, old Entry, next Record) (Entry, error)
	// Watch reports the record if there is one, then each change, until it fails or is dropped.
	Watch(ctx context.Context, see func(Entry)) error
	Close()
}

// Engine opens a cluster's Store. Its method is hidden, so that users see an opaque value.
type Engine interface {
	open(cluster string) (Store, error)
}

// Opener makes an Engine of a function.
type Opener func(cluster string) (Store, error)

func (o Opener) open(cluster string) (Store, error) { return o(cluster) }

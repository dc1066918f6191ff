// Package engine is the interface between Caucus and a server that keeps its elections, such as etcd,
// Kubernetes or PostgreSQL.
//
// An engine stores named records of opaque bytes, which change only by compare-and-swap. It knows
// nothing of terms or tokens, and nothing rests on its server's clock. To write one, implement
// [Engine] and [Store], and pass [github.com/caucus/caucus/engine/enginetest.Run]. [Memory] is
// a complete example.
package engine

import (
	"context"
	"errors"
	"time"
)

// Engine is a server that holds the records of any number of clusters. Nodes may share one.
type Engine interface {
	// Open returns one cluster's records. It checks its settings, and does not contact the server.
	Open(cluster string) (Store, error)
}

// Store is the records of one cluster. It is safe for concurrent use.
//
// Every call returns soon after its context ends. Caucus does not wait for a slow call before it
// tries again, so a later call must not queue for long behind one whose connection has gone silent.
// An error names its cause and the cure, and never contains a password.
type Store interface {
	// Info returns the same value at every call.
	Info() Info

	// Check finds out whether the server can be used in the given way. It changes no record.
	Check(ctx context.Context, access Access) error

	// Read returns a record as it was at some instant during the call. One that does not exist is
	// returned with its name, and is [Missing].
	Read(ctx context.Context, name string) (Record, error)

	// Swap stores the Data, Holder and Lease of next, provided that the record is still at the
	// revision of old, and returns the record as stored. Old is a record as this store returned it, or
	// just a name for one that must not exist yet. The write is durable when Swap returns.
	//
	// After [ErrConflict] nothing was written. After any other error the write may have taken effect,
	// or may still do so, but only while the record is at the revision of old.
	Swap(ctx context.Context, old, next Record) (Record, error)

	// Delete removes a record that is still at the revision of old. Its errors are those of Swap.
	Delete(ctx context.Context, old Record) error

	// Watch calls see with a snapshot, and then with each change, until the context ends or the watch
	// breaks. It always returns an error. The calls are made one at a time, and none after Watch returns.
	//
	// The states of one record arrive in order. Some may be skipped, but never the last. Nothing is
	// promised about the order between two records, or between Watch and the other methods.
	Watch(ctx context.Context, scope Scope, see func(Update)) error

	// Close frees what Open made. It is called once, after all other calls have returned.
	Close()
}

// Confirmer is a Store on which a holder extends its lease without a write, so that an idle server
// does not grow. On any other Store a holder renews by writing.
//
// A candidate that suspects a holder writes a challenge into its record, after which Confirm fails
// and a live holder answers. Safety rests on Confirm and Swap alone, and never on Silence.
type Confirmer interface {
	Store

	// Confirm returns nil only if the record was at this revision at some instant during the call, and
	// a write would have been accepted then. So it must pass through the server's log like a write.
	// It returns [ErrConflict] if the record has changed.
	Confirm(ctx context.Context, record Record) error

	// Silence estimates how long ago anyone last confirmed the record. For a caller that asks every
	// second, it is at most about a second too low, and grows without limit while nobody confirms. It says
	// nothing about writes, so take the lesser of this and the time for which the revision has been known.
	Silence(ctx context.Context, record Record) (time.Duration, error)

	// Announce gives a sign of life for a process that holds no record. Like Confirm, it must not make the
	// server grow, and like Silence it is only a hint. It needs no more rights than [DefaultOnly] does.
	Announce(ctx context.Context, process string) error

	// Absence is to Announce what Silence is to Confirm.
	Absence(ctx context.Context, process string) (time.Duration, error)
}

// ErrConflict means that a record is no longer at the expected revision.
var ErrConflict = errors.New("the record has changed")

// ErrDenied matches the error of a call that the server has refused for want of rights.
var ErrDenied = errors.New("permission denied")

// Denied returns an error with the text of err, which also matches [ErrDenied].
func Denied(err error) error { return deniedError{err} }

type deniedError struct{ error }

func (e deniedError) Unwrap() []error { return []error{e.error, ErrDenied} }

// Info describes a Store.
type Info struct {
	// Kind names the engine in one word, such as "etcd".
	Kind string
	// Location says where the records are, as in "Lease default/billing at 10.0.0.1". Messages put it
	// after words such as "there is no", so it has no article.
	Location string
	// RideOut is the longest outage of the server that ends no term, unless the user chooses another.
	RideOut time.Duration
	// MaxData is the most bytes that a record's Data may have. It is at least 128 KiB.
	MaxData int
}

// Scope selects records. A node that takes part only in the default election never asks for more
// than [DefaultOnly], so its user needs the rights to just one record.
type Scope uint8

// The scopes.
const (
	DefaultOnly Scope = iota // the record named [Default]
	All                      // every record of the cluster
)

// Includes reports whether the named record is in the scope.
func (s Scope) Includes(name string) bool { return s == All || name == Default }

// Access is what a node is going to do.
type Access struct {
	Scope Scope
	Write bool // false for a node that only reads and watches
}

// Update is news from a watch.
type Update struct {
	// Records are those that have changed. One that was deleted is [Missing].
	Records []Record
	// Snapshot is set on the first update only. Its Records are all that exist in the scope, each as it
	// was at some instant since Watch was called.
	Snapshot bool
}

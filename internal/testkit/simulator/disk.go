package simulator

import (
	"errors"
	"slices"
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/builtin/store"
)

// ErrFull is what a full disk answers.
var ErrFull = errors.New("no space left on device")

// Disk keeps a member's records. A write that fails, or that a crash cuts short, may or may not have
// landed.
type Disk struct {
	Latency time.Duration
	Stalled bool    // writes wait until it is cleared
	Full    bool    // writes fail
	Landing float64 // the share of failed writes that land all the same
	Writes  int

	id      uint64
	stored  *wire.Record
	pending *wire.Record
}

// Init does what 'caucus init' does.
func (d *Disk) Init() { store.Fold(d.contents(), &wire.Record{MayFound: true}) }

func (d *Disk) contents() *wire.Record {
	if d.stored == nil {
		d.stored = &wire.Record{}
	}
	return d.stored
}

func (d *Disk) load() *wire.Record {
	loaded := &wire.Record{}
	store.Fold(loaded, d.contents())
	return loaded
}

// settle ends the write under way.
func (d *Disk) settle(landed bool) {
	if landed {
		store.Fold(d.contents(), d.pending)
	}
	d.pending = nil
}

func (d *Disk) joined() bool { return d.stored.GetSnapshot() != nil }

// memberships returns the one that a restart would apply, and any that follow it in the log.
func (d *Disk) memberships() []*wire.Membership {
	all := []*wire.Membership{d.stored.Snapshot.Membership}
	for _, entry := range d.stored.Entries {
		change, err := state.Decode(entry)
		if err != nil {
			panic(err)
		}
		if next := change.Membership; next != nil && next.Version == all[len(all)-1].Version+1 {
			if all = append(all, next); entry.Index <= d.stored.HardState.Commit {
				all = all[len(all)-1:]
			}
		}
	}
	return all
}

// longerThan orders logs as Raft does: by the last entry's term, then its index.
func (d *Disk) longerThan(other *Disk) bool { return slices.Compare(d.logEnd(), other.logEnd()) > 0 }

func (d *Disk) logEnd() []uint64 {
	if count := len(d.stored.Entries); count > 0 {
		return []uint64{d.stored.Entries[count-1].Term, d.stored.Entries[count-1].Index}
	}
	return []uint64{d.stored.Snapshot.Term, d.stored.Snapshot.Index}
}

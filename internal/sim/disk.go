package sim

import (
	"errors"
	"time"
)

// ErrFull is what a full disk answers.
var ErrFull = errors.New("no space left on device")

// Disk keeps one state. A write that has not returned may or may not survive a crash.
type Disk struct {
	Latency time.Duration
	Stalled bool // writes wait until it is cleared
	Full    bool // writes fail

	id             uint64
	state, pending []byte
}

// Size returns how many bytes are stored.
func (d *Disk) Size() int { return len(d.state) }

func (d *Disk) crash(landed bool) {
	if landed && d.pending != nil && !d.Full {
		d.state = d.pending
	}
	d.pending = nil
}

// finish ends the write under way.
func (d *Disk) finish() error {
	written := d.pending
	d.pending = nil
	if d.Full {
		return ErrFull
	}
	d.state = written
	return nil
}

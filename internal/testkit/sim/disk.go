package sim

import (
	"encoding/json"
	"errors"
	"time"
)

// ErrFull is what a full disk answers.
var ErrFull = errors.New("no space left on device")

// Disk keeps one state. A write that fails, or that a crash cuts short, may or may not have landed.
type Disk struct {
	Latency time.Duration
	Stalled bool    // writes wait until it is cleared
	Full    bool    // writes fail
	Landing float64 // the share of failed writes that land all the same

	id             uint64
	state, pending []byte
}

// Size returns how many bytes are stored.
func (d *Disk) Size() int { return len(d.state) }

// settle ends the write under way.
func (d *Disk) settle(landed bool) {
	if landed {
		d.state = d.pending
	}
	d.pending = nil
}

// contents is as much of the stored format as it takes to tell whether a cluster can go on.
type contents struct {
	Index   uint64 `json:"index"`
	LogTerm uint64 `json:"log_term"`
	Roster  struct {
		Cluster uint64 `json:"cluster"`
		Members []struct {
			Name  string `json:"name"`
			ID    uint64 `json:"id"`
			Voter bool   `json:"voter"`
		} `json:"members"`
	} `json:"roster"`
	Entries []struct {
		Term uint64 `json:"term"`
	} `json:"entries"`
}

func (d *Disk) read() (c contents) {
	if d.state != nil {
		if err := json.Unmarshal(d.state, &c); err != nil {
			panic(err)
		}
	}
	return c
}

// logEnd orders logs as Raft does: by the last entry's term, then its index.
func (c contents) logEnd() []uint64 {
	term := c.LogTerm
	for _, entry := range c.Entries {
		term = entry.Term
	}
	return []uint64{term, c.Index + uint64(len(c.Entries))}
}

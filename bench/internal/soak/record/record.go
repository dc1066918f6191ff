//go:build linux

// Package record is the soak's evidence: one file, to which the work and the driver append lines of
// JSON. The kernel orders appends, so the order of the lines is the true order of the writes.
package record

import (
	"bufio"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
)

// Kind says what a record means.
type Kind string

// The work writes these kinds.
const (
	// Running comes from a command, which checks nothing and writes until it ends or is killed.
	Running Kind = "running"
	// Valid comes from a goroutine that read the clock and then found its term valid.
	Valid Kind = "valid"
	// Started is the first record of a scheduled job's run. The rest are of the kind Running.
	Started Kind = "started"
	// Saving comes before a checkpoint is written, and Saved once that has succeeded.
	Saving Kind = "saving"
	Saved  Kind = "saved"
	// Loaded gives the checkpoint that a term has read.
	Loaded Kind = "loaded"
)

// The driver writes these kinds.
const (
	// Expected names a shard that should have an owner.
	Expected Kind = "expected"
	// Fault and Mended mark the two ends of a fault.
	Fault  Kind = "fault"
	Mended Kind = "mended"
	// Calm says that every fault is mended, and CalmOver that the next may come.
	Calm     Kind = "calm"
	CalmOver Kind = "calm-over"
	// Sample gives what a host uses.
	Sample Kind = "sample"
	// Broken reports a process that exited unasked or would not exit, or a command that never worked.
	Broken Kind = "broken"
)

// Record is one line. Each kind fills only the fields that it needs.
type Record struct {
	At   time.Duration `json:"at"` // on CLOCK_MONOTONIC, which all hosts share
	Kind Kind          `json:"kind"`
	Host string        `json:"host,omitempty"`
	// Shard is an election's name, followed by a slash and a number if it has shards.
	Shard      string     `json:"shard,omitempty"`
	Token      uint64     `json:"token,omitempty"`
	Tick       int64      `json:"tick,omitempty"` // in seconds since 1970
	Checkpoint Checkpoint `json:"checkpoint,omitzero"`
	Usage      *Usage     `json:"usage,omitempty"`
	Note       string     `json:"note,omitempty"`
}

// Checkpoint is a value that is written at most once. The zero value stands for none.
type Checkpoint struct {
	Writer uint64 `json:"writer"` // the token of the term that wrote it
	Step   uint64 `json:"step"`   // rises with each of that term's writes
}

// Before reports whether c was written before other.
func (c Checkpoint) Before(other Checkpoint) bool {
	return c.Writer < other.Writer || c.Writer == other.Writer && c.Step < other.Step
}

// Usage is what a host's node and its guard use, without their jobs.
type Usage struct {
	Pid         int   `json:"pid"`
	Spared      bool  `json:"spared,omitempty"` // from being killed, so that a leak would add up
	Memory      int64 `json:"memory"`           // resident bytes that no file backs
	Descriptors int64 `json:"descriptors"`
	Disk        int64 `json:"disk"`      // bytes in the data directory
	Throttled   int64 `json:"throttled"` // periods so far in which the host ran into its CPU limit
}

// File appends records.
type File struct{ *os.File }

// Open opens a file of records for appending, and makes it if need be.
func Open(path string) (File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	return File{f}, err
}

// Add appends a record with one write, stamped with the present time unless it has one. It ends
// the process if it cannot, since work that goes unrecorded could hide a violation.
func (f File) Add(r Record) {
	if r.At == 0 {
		r.At = beat.Now()
	}
	line, err := json.Marshal(r)
	if err == nil {
		// SIGKILL can cut a write short. The newline comes first so that the next record survives that.
		_, err = f.Write(append([]byte{'\n'}, line...))
	}
	if err != nil {
		log.Fatal(err)
	}
}

// Read returns a file's records in order, and counts the lines that were cut short.
func Read(path string) (records []Record, torn int, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	for lines.Scan() {
		var r Record
		if json.Unmarshal(lines.Bytes(), &r) == nil {
			records = append(records, r)
		} else if len(lines.Bytes()) > 0 {
			torn++
		}
	}
	return records, torn, lines.Err()
}

//go:build linux

package beat

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
)

// Event says that a node began or stopped leading at a CLOCK_MONOTONIC time.
type Event struct {
	Node  int
	Token uint64
	Began bool
	At    time.Duration
}

// Silence is how long beats at the given interval must be missing before a
// leadership counts as over. Shorter holes are put down to scheduling.
func Silence(interval time.Duration) time.Duration { return 2*interval + 240*time.Millisecond }

// Tail turns one node's beat file into events.
type Tail struct {
	node    int
	silence time.Duration
	file    *os.File
	partial []byte
	// open holds the latest beat of each live token. There can be several: an
	// old child may outlive the start of a new one on the same node.
	open []Event
}

// NewTail creates the beat file and follows it.
func NewTail(path string, node int, silence time.Duration) (*Tail, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	return &Tail{node: node, silence: silence, file: f}, nil
}

// Close closes the file.
func (t *Tail) Close() error { return t.file.Close() }

// Poll returns the events since the last call. A stop is reported once the
// silence has passed, and carries the time of the last beat.
func (t *Tail) Poll(now time.Duration) ([]Event, error) {
	data, err := io.ReadAll(t.file)
	if err != nil {
		return nil, err
	}
	data = append(t.partial, data...)
	whole := bytes.LastIndexByte(data, '\n') + 1
	t.partial = data[whole:]

	var events []Event
	for line := range bytes.Lines(data[:whole]) {
		e := Event{Node: t.node}
		if _, err := fmt.Sscan(string(line), &e.Token, &e.At); err != nil {
			return nil, fmt.Errorf("bad beat %q: %w", line, err)
		}
		events = append(events, t.expire(e.At)...)
		if i := slices.IndexFunc(t.open, func(o Event) bool { return o.Token == e.Token }); i >= 0 {
			t.open[i] = e
			continue
		}
		t.open = append(t.open, e)
		e.Began = true
		events = append(events, e)
	}
	return append(events, t.expire(now)...), nil
}

func (t *Tail) expire(now time.Duration) (stops []Event) {
	t.open = slices.DeleteFunc(t.open, func(e Event) bool {
		over := now-e.At > t.silence
		if over {
			stops = append(stops, e)
		}
		return over
	})
	return stops
}

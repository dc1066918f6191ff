// Package jobstate is what a scheduled job keeps in its checkpoint. It is stored, so only add to it.
package jobstate

import (
	"encoding/json"
	"time"
)

const (
	// Group is the group of every scheduled job's election.
	Group = "cron"
	// Prefix goes before a job's name to make its election's.
	Prefix = "cron:"
)

// The results that are not a failure's text.
const (
	Running   = "running"
	Succeeded = "ok"
	// Unknown is the result of a run whose host never reported one.
	Unknown = "unknown"
)

// Job is a scheduled job's state.
type Job struct {
	Schedule string `json:"schedule"`
	// Through is the instant up to which every tick has been run or skipped.
	Through time.Time `json:"through"`
	NextRun time.Time `json:"next_run,omitzero"`

	LastRun time.Time `json:"last_run,omitzero"` // its tick
	Node    string    `json:"node,omitempty"`
	Result  string    `json:"result,omitempty"`
	TookMS  int64     `json:"took_ms,omitempty"`

	Runs    uint64 `json:"runs"`
	Failed  uint64 `json:"failed"` // of those; it includes runs whose result is unknown
	Skipped uint64 `json:"skipped"`
}

// Decode reads a checkpoint.
func Decode(checkpoint []byte) (job Job, err error) {
	err = json.Unmarshal(checkpoint, &job)
	return job, err
}

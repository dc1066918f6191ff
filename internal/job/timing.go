package job

import (
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/job/cpu"
)

// The stop time is divided between the command, its hook and a margin.
//
//	|<--------- the command --------->|<------- --on-loss ------->|<- margin ->|
//	SIGTERM                           SIGKILL                     SIGKILL      deadline
const (
	// minMargin covers waking on a busy host, and the death of a tree.
	minMargin = 25 * time.Millisecond
	// marginShare gives a longer stop time a wider margin, since it can afford one.
	marginShare = 20
	// hookStopTime is the default stop time when a hook must run in it.
	hookStopTime = 2 * time.Second
	// releaseTime is added to the node's grace, so that a command which is killed at the end of its
	// own still has its lease released.
	releaseTime = time.Second
)

// Fit lengthens a node's grace and stop time to suit commands that have the given grace, and
// perhaps a hook to run after them.
func Fit(config *caucus.Config, grace time.Duration, lossHook bool) {
	builtIn := config.Solo || config.DataDir != "" || len(config.Join) > 0
	if builtIn || lossHook || config.StopTime != 0 { // the other engines' default has room for a CPU limit
		config.StopTime = fitStopTime(config.StopTime, config.Lease, cpu.ThrottlePeriod(), lossHook)
	}
	config.Grace = grace + releaseTime
	if lossHook {
		config.Grace += config.StopTime
	}
}

// fitStopTime returns 0 where the engine's default will do.
func fitStopTime(given, minLease, throttle time.Duration, lossHook bool) time.Duration {
	switch {
	case given < 0 || given == 0 && throttle == 0 && !lossHook:
		return given
	case given != 0:
		return max(given, minMargin) + throttle
	case lossHook:
		return max(election.DefaultStopTime(minLease), hookStopTime) + throttle
	}
	return election.DefaultStopTime(minLease) + throttle
}

// divide returns the margin's and the hook's parts of a stop time. Under a CPU limit nothing at all
// may run for one period, so the margin includes it.
func divide(stopTime, throttle time.Duration, lossHook bool) (margin, lossTime time.Duration) {
	margin = min(max(minMargin, (stopTime-throttle)/marginShare)+throttle, stopTime)
	if lossHook {
		lossTime = (stopTime - margin) / 2
	}
	return margin, lossTime
}

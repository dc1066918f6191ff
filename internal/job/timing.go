package job

import (
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/builtin/session"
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
	// The other engines' default stop times are at least that of engineLease, and have room for a stall of engineRoom.
	engineLease, engineRoom = 5 * time.Second, 600 * time.Millisecond
	// renewalRoom lets renewals be further apart. Under a small CPU limit they take a real share of the command's time.
	renewalRoom = 320 * time.Millisecond
	// releaseTime is added to the node's grace, so that a command which is killed at the end of its
	// own still has its lease released.
	releaseTime = time.Second
)

// Fit lengthens a node's grace, stop time, ride-out and lease to suit commands that have the given grace, and
// perhaps a hook to run after them.
func Fit(config *caucus.Config, grace time.Duration, lossHook bool) {
	fit(config, grace, cpu.Stall(), lossHook)
}

func fit(config *caucus.Config, grace, stall time.Duration, lossHook bool) {
	builtIn := config.Solo || config.DataDir != "" || len(config.Join) > 0
	if builtIn || lossHook || config.StopTime != 0 {
		config.StopTime = fitStopTime(config.StopTime, config.Lease, stall, lossHook)
	} else if stall > engineRoom {
		config.StopTime = fitStopTime(0, max(config.Lease, engineLease), stall, lossHook)
	}
	if builtIn && config.RideOut == 0 && stall > session.DefaultRideOut {
		config.RideOut = stall // renewals wait for a turn as the guard does
		if config.Lease == 0 && config.StopTime > 0 {
			config.Lease = min(election.Honoured(stall+config.StopTime+renewalRoom), time.Hour)
		}
	}
	config.Grace = grace + releaseTime
	if lossHook {
		config.Grace += config.StopTime
	}
}

// fitStopTime returns 0 where the engine's default will do.
func fitStopTime(given, minLease, stall time.Duration, lossHook bool) time.Duration {
	switch {
	case given < 0 || given == 0 && stall == 0 && !lossHook:
		return given
	case given != 0:
		return max(given, minMargin) + stall
	case lossHook:
		return max(election.DefaultStopTime(minLease), hookStopTime) + stall
	}
	return election.DefaultStopTime(minLease) + stall
}

// divide returns the margin's and the hook's parts of a stop time. The margin includes the time for
// which a CPU limit may keep the guard waiting.
func divide(stopTime, stall time.Duration, lossHook bool) (margin, lossTime time.Duration) {
	margin = min(max(minMargin, (stopTime-stall)/marginShare)+stall, stopTime)
	if lossHook {
		lossTime = (stopTime - margin) / 2
	}
	return margin, lossTime
}

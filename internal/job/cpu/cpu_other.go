//go:build !linux

package cpu

import "time"

func Stall() time.Duration { return 0 }

func Prefer() (commandNice int) { return 0 }

func DedicateThread(int) {}

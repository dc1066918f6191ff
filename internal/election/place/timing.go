package place

import "time"

const (
	// SettleFor is how long a first election waits once every link has a figure, so that the first
	// leader is already the right one.
	SettleFor = 400 * time.Millisecond
	// AwaitStragglers bounds its wait for members that have not been measured.
	AwaitStragglers = 1500 * time.Millisecond
	// ReviewEvery is how often a leader asks whether it should make way.
	ReviewEvery = 500 * time.Millisecond
)

package election

import (
	"fmt"
	"strings"
)

// Default is the election that a node means when it names none.
const Default = "default"

// Limits, each refused by name.
const (
	MaxClients     = 2000
	MaxShards      = 4096 // in one election
	MaxTotalShards = 100_000
	MaxCheckpoint  = 1024 // bytes
	MaxAdvertise   = 256  // bytes

	maxDetail = 256 // bytes; a longer one is cut
)

// CheckShards refuses a count of shards that no election may have.
func CheckShards(count int) error {
	if count < 1 || count > MaxShards {
		return fmt.Errorf("%d shards is out of range; an election has from 1 to %d", count, MaxShards)
	}
	return nil
}

// Clip makes any text fit to be a reason's detail: short, and valid UTF-8 as protobuf requires.
func Clip(detail string) string {
	return strings.ToValidUTF8(detail[:min(len(detail), maxDetail)], "")
}

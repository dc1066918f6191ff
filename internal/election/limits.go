package election

import (
	"errors"
	"fmt"
	"strings"
)

// Default is the election that a node means when it names none.
const Default = "default"

// Everything is no election's name. Following it asks a hosted backend for a table of all elections.
const Everything = "*"

// Limits, each refused by name.
const (
	MaxClients     = 2000
	MaxShards      = 4096 // in one election
	MaxTotalShards = 100_000
	MaxCheckpoint  = 1024 // bytes
	MaxName        = 128  // bytes, of an election or a group
	MaxAdvertise   = 256  // bytes

	maxDetail = 256 // bytes; a longer one is cut
)

// CheckName refuses a name that no election or group may have.
func CheckName(name string) error {
	alphanumeric := func(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' }
	forbidden := func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune("._-:/", r) }
	switch {
	case name == "":
		return errors.New("name is empty")
	case len(name) > MaxName:
		return fmt.Errorf("name %.20q... has %d bytes, over the limit of %d", name, len(name), MaxName)
	case !alphanumeric(rune(name[0])) || strings.ContainsFunc(name, forbidden):
		return fmt.Errorf("name %q must start with a letter or a digit, and hold only those and . _ - : /", name)
	}
	return nil
}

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

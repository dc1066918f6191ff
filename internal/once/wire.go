package once

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

// metadataFormat sets this metadata apart from that of a later format, or of a node that holds leases.
const metadataFormat = 0x72696e6731 // "ring1"

// phase is how far a process has come. It only rises.
type phase uint8

const (
	electing phase = iota
	decided        // it knows the winner
	leaving        // it knows that every process does
)

// metadata is what a process tells all others through the mesh's link state, outside the ring.
type metadata struct {
	Format   uint64
	Process  uint64 // drawn at random, to tell apart processes of one name
	Phase    phase
	Settings settings
	// Failure is why the process gave up, padded with zeros. Some faults show from one side only.
	Failure [240]byte
}

func (n metadata) failed() bool { return n.Failure[0] != 0 }

// settings are what all processes must agree on. Addresses are not, since they decide nothing.
type settings struct {
	Names          [sha256.Size]byte
	Size           uint8
	Rule           vote.Rule
	MessageCounter bool
}

func newSettings(names []string, rule vote.Rule, counter ring.Counter) settings {
	return settings{sha256.Sum256([]byte(strings.Join(names, ","))), uint8(len(names)), rule, counter == ring.MessageCounter}
}

// check explains how a peer's settings differ from these.
func (t settings) check(peer string, theirs settings) error {
	switch {
	case theirs.Names != t.Names:
		return fmt.Errorf("%s lists other peers (%d names, and this node %d); give every node the same list", peer, theirs.Size, t.Size)
	case theirs.Rule != t.Rule:
		return fmt.Errorf("%s uses the rule %v, and this node %v; give every node the same rule", peer, theirs.Rule, t.Rule)
	case theirs.MessageCounter != t.MessageCounter:
		return fmt.Errorf("%s uses the other counter; give every node the same counter", peer)
	}
	return nil
}

// ballot is one node's round trip to each, in microseconds and in ring order.
type ballot [route.MaxNodes]uint32

// header starts each packet. Alone, it acknowledges the ring message of that ID.
type header struct {
	// Election is the sum of every peer's metadata.Process. Packets count only among processes that agree
	// on who takes part, so one that restarts or shares a name cannot bring a second ballot.
	Election uint64
	ID       uint8
}

// ringMessage is a [ring.Message] and the ballot of the node whose ID it carries.
type ringMessage struct {
	Header header
	Count  uint32
	Ballot ballot
}

func encode[T metadata | header | ringMessage](value T) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, value) // fails only for a type of no fixed size
	return data
}

func decode[T metadata | header | ringMessage](data []byte) (value T, ok bool) {
	size, err := binary.Decode(data, binary.BigEndian, &value)
	return value, err == nil && size == len(data)
}

// Package place decides who should lead, and when a move is worth it. It does no I/O.
package place

import (
	"encoding/binary"
	"fmt"

	"github.com/caucus/caucus/vote"
)

// MaxClients is the most clients that one member may declare.
const MaxClients = 100_000

// Profile is what a member tells the others about its wish and fitness to lead.
type Profile struct {
	Standing bool // it has work to run
	Healthy  bool
	Witness  bool // it never leads
	Sticky   bool // as leader, it does not move for latency alone
	Priority int32
	Clients  uint32
	Rule     vote.Rule
}

// Eligible reports whether the member may lead.
func (p Profile) Eligible() bool { return p.Standing && p.Healthy && !p.Witness }

// Append adds the profile's wire form to buf.
func (p Profile) Append(buf []byte) []byte {
	buf, err := binary.Append(buf, binary.BigEndian, p)
	if err != nil {
		panic(err) // only if a field without a fixed size is added
	}
	return buf
}

// ReadProfile decodes the profile at the start of data, and returns the rest.
func ReadProfile(data []byte) (Profile, []byte, error) {
	var p Profile
	size, err := binary.Decode(data, binary.BigEndian, &p)
	if err != nil {
		return Profile{}, nil, fmt.Errorf("read a member's profile: %w", err)
	}
	return p, data[size:], nil
}

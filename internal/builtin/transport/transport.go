// Package transport is how the built-in engine's state machines reach other nodes.
package transport

import (
	"time"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Transport sends messages, which may be lost, late or out of order. A message belongs to the
// transport once it is sent. No method calls back, even for a message to this same node.
type Transport interface {
	// Send sends to a member by its name, or to the address that a message came from.
	Send(to string, message *wire.Message, reach route.Reach)
	// Broadcast sends to every member, which may include this node.
	Broadcast(message *wire.Message, reach route.Reach)
	// Farthest is the round trip to the farthest member, for sizing waits that safety does not rest on.
	Farthest() time.Duration
}

// MaxMessage is the size that bulky messages are kept to, since one lost packet loses a whole message.
const MaxMessage = 12 << 10

// IsClient reports whether an address is a client's.
func IsClient(address string) bool { return len(address) > 0 && address[0] == '@' }

package node

import (
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// relayAfter is how far a member's direct answers may fall behind the others' before a client also
// reaches it through one of them.
const relayAfter = 200 * time.Millisecond

// post is the node's side of transport.Transport.
//
// The mesh routes among members. A client has only direct links, so it asks members to relay. A
// member knows such a client by the address "CLIENT/RELAY".
type post struct {
	loopback []*wire.Message
	grantAt  map[string]clock.Time // on a client, when each member last answered directly
	relays   map[string]knownRelay // on a client, the last to have brought each member's answer
}

type knownRelay struct {
	via string
	at  clock.Time
}

func (n *Node) encode(message *wire.Message) []byte {
	message.Cluster = n.membership.GetCluster()
	payload, err := proto.Marshal(message)
	if err != nil {
		panic("caucus: cannot encode a message: " + err.Error()) // every string in one has been checked
	}
	return payload
}

func relay(to, from string, message *wire.Message) *wire.Message {
	return &wire.Message{Kind: &wire.Message_Relay{Relay: &wire.Relay{To: to, From: from, Message: message}}}
}

// Send implements transport.Transport.
func (n *Node) Send(to string, message *wire.Message, reach route.Reach) {
	message.Cluster = n.membership.GetCluster()
	if client, via, relayed := strings.Cut(to, "/"); relayed {
		to, message = via, relay(client, "", message)
	} else if via := n.relayFor(to); via != "" {
		n.host.Send(via, n.encode(relay(to, "", message)), reach)
	}
	if n.member != nil && to == n.config.Name {
		n.loopback = append(n.loopback, message)
	} else if to != "" {
		n.host.Send(to, n.encode(message), reach)
	}
}

// Broadcast implements transport.Transport.
func (n *Node) Broadcast(message *wire.Message, reach route.Reach) {
	if n.memberHost != nil {
		n.memberHost.Broadcast(n.encode(message), reach)
		n.loopback = append(n.loopback, message)
		return
	}
	for _, member := range n.membership.GetMembers() {
		n.Send(member.Name, message, reach)
	}
}

// answeredSince returns how recently a member must have answered this client to count as in touch.
func (n *Node) answeredSince() (since clock.Time) {
	for _, at := range n.grantAt {
		since = max(since, at.Add(-relayAfter-n.Farthest()))
	}
	return since
}

// relayFor returns a member that answers this client, if the one named has stopped doing so. It
// keeps to a relay that works, and otherwise tries any, since some may be cut off from that member too.
func (n *Node) relayFor(name string) (via string) {
	since := n.answeredSince()
	if n.member != nil || n.grantAt[name] >= since {
		return ""
	}
	if known := n.relays[name]; known.at >= since {
		return known.via
	}
	var direct []string
	for _, member := range n.membership.GetMembers() {
		if n.grantAt[member.Name] >= since {
			direct = append(direct, member.Name)
		}
	}
	return direct[n.random.IntN(len(direct))]
}

func (n *Node) relayed(now clock.Time, from string, r *wire.Relay) {
	switch {
	case r.Message == nil:
	case r.To == "" && n.member == nil:
		if n.membership.Named(r.From) != nil {
			n.relays[r.From] = knownRelay{from, now}
		}
		n.dispatch(now, r.From, r.Message)
	case r.To == "" && transport.IsClient(r.From):
		n.dispatch(now, r.From+"/"+from, r.Message)
	case r.To != "" && n.member != nil && (transport.IsClient(r.To) || n.reachable(r.To)):
		n.host.Send(r.To, n.encode(relay("", from, r.Message)), route.Shortest)
	}
}

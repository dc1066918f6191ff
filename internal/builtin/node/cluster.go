package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// A node that is not yet part of a cluster says so this often. All of a large cluster's members may
// be doing it at once, so together they must not cost the square of their number.
const (
	announceEvery     = 200 * time.Millisecond
	announcePerMember = 10 * time.Millisecond
)

// cluster is what a node knows of who the members are.
type cluster struct {
	// membership is the latest heard of, from anyone. It says whom to talk to, and nothing that
	// safety needs: each voter answers from the version that it has applied.
	membership *wire.Membership
	learnedAt  clock.Time // when it was heard of
	// successor is a cluster that takes the place of this one, to join once all terms have stopped.
	successor  *wire.Membership
	founding   bool     // the first snapshot is on its way to the disk
	met        []string // by a client, before any membership
	addresses  map[string]string
	announceAt clock.Time
}

// Introduce returns what to tell another node in a handshake.
func (n *Node) Introduce() []byte {
	if n.membership == nil || n.member == nil || n.failure != nil {
		return nil
	}
	return n.encode(&wire.Message{Kind: &wire.Message_Membership{Membership: n.membership}})
}

// Meet takes in another node's introduction.
func (n *Node) Meet(now clock.Time, name string, introduction []byte) {
	if n.member == nil && n.membership == nil && !slices.Contains(n.met, name) && len(n.met) < route.MaxNodes {
		n.met = append(n.met, name)
	}
	message := new(wire.Message)
	if proto.Unmarshal(introduction, message) == nil && message.GetMembership() != nil {
		n.dispatch(now, name, message)
	}
}

// admit deals with what a message shows about its sender's cluster, and reports whether the message
// is for this node's parts.
func (n *Node) admit(now clock.Time, from string, message *wire.Message) bool {
	switch kind := message.Kind.(type) {
	case *wire.Message_Membership:
		n.hear(now, from, kind.Membership)
		return false
	case *wire.Message_Question:
		if n.founder != nil && n.portTrouble == "" {
			n.founder.Answer(now, from, kind.Question)
		}
	case *wire.Message_Blank:
		if n.founder != nil && transport.IsClient(from) {
			n.Send(from, message, route.Shortest) // or the client would blame the network for the silence
		} else if n.founder != nil {
			n.founder.Count(now, from, kind.Blank)
		}
	case *wire.Message_Renew:
		// A client's term can outlive every member, and a new cluster would know nothing of its lease.
		if n.founder != nil && kind.Renew.GetActing() {
			n.founder.ListenAgain(now)
		}
	}
	ours := message.Cluster == n.membership.GetCluster()
	asks := message.GetRenew() != nil || message.GetQuestion() != nil || message.GetBlank() != nil
	if n.member != nil && n.membership != nil && asks && (!ours || message.GetRenew().GetVersion() < n.membership.Version) {
		n.Send(from, &wire.Message{Kind: &wire.Message_Membership{Membership: n.membership}}, route.Shortest)
	}
	return ours && n.membership != nil
}

// hear takes in a membership that another node knows.
func (n *Node) hear(now clock.Time, from string, heard *wire.Membership) {
	switch joined := n.member != nil && (n.founding || n.member.Log().State() != nil); {
	case heard.Check() != nil || transport.IsClient(from):
	case n.membership == nil && n.founding: // it hears of this one again, once its own is on the disk
	case n.membership == nil || heard.Cluster == n.membership.Cluster:
		n.learn(now, heard)
	case !heard.Supersedes(n.membership):
	case joined:
		n.retire(now, from, heard)
	default:
		n.successor = heard
		n.requester.Wind(now, &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "the cluster has been replaced by a new one"})
	}
}

// retire stops a member that has met the cluster that replaced its own. Two clusters of one name
// would each have a leader.
func (n *Node) retire(now clock.Time, from string, successor *wire.Membership) {
	const remedy = "stop this node, move its data directory away, and start it again to join the new cluster"
	if !slices.Contains(successor.Replaces, n.membership.Cluster) {
		n.fail(now, fmt.Errorf("%s belongs to a cluster of the same name that was founded after this node's; if that is right, %s", from, remedy))
		return
	}
	reason := fmt.Sprintf("this node's cluster was replaced by 'caucus recover', as %s has shown; %s", from, remedy)
	n.member.Log().SaveRetirement(reason)
	n.fail(now, errors.New(reason))
}

func (n *Node) learn(now clock.Time, membership *wire.Membership) {
	was := n.membership
	if was.GetCluster() == membership.Cluster && membership.Version <= was.Version {
		return
	}
	n.membership, n.learnedAt, n.founder, n.met = membership, now, nil, nil
	maps.DeleteFunc(n.grantAt, func(name string, _ clock.Time) bool { return membership.Named(name) == nil })
	maps.DeleteFunc(n.relays, func(name string, _ knownRelay) bool { return membership.Named(name) == nil })
	n.requester.SetMembership(now, membership)
	n.connect()
	if n.member == nil {
		return
	}
	if membership.Named(n.config.Name) == nil && (was == nil || was.Named(n.config.Name) != nil) {
		n.config.Logger.Warn(n.notAMember())
	}
	if membership.Version == 1 && len(membership.Replaces) == 0 && membership.WithID(n.config.ID).GetName() == n.config.Name {
		n.member.Log().Found(membership)
	}
}

func (n *Node) notAMember() string {
	return fmt.Sprintf("%s is not a member: it was removed, or never added; to admit it, run 'caucus member add %s=%s'",
		n.config.Name, n.config.Name, n.config.Peers[n.config.Name])
}

// applied takes in a membership from this member's own disk.
func (n *Node) applied(now clock.Time, membership *wire.Membership) {
	if n.membership.GetCluster() == membership.Cluster {
		n.logChanges(n.membership, membership)
	}
	n.learn(now, membership)
	if n.connect(); n.founding {
		// A founder that told others before its own disk could crash and found a second cluster.
		n.founding = false
		n.config.Logger.Info("founded a new cluster", "members", len(membership.Members))
		n.Broadcast(&wire.Message{Kind: &wire.Message_Membership{Membership: membership}}, route.Flood)
	}
	if n.member.Log().Leader() == 0 {
		n.member.Hasten(now, "")
	}
}

func (n *Node) logChanges(was, now *wire.Membership) {
	if now.Version <= was.Version {
		return
	}
	for _, member := range now.Members {
		if member.Voter && !was.Named(member.Name).GetVoter() {
			n.config.Logger.Info("a member has gained its vote", "member", member.Name)
		}
	}
	for _, member := range was.Members {
		if now.Named(member.Name) == nil {
			n.config.Logger.Info("a member was removed", "member", member.Name)
		}
	}
}

// connect tells the host whom to keep in touch with. An address from the list of peers wins over a
// stored one. Listed peers that are not members stay, so that each can learn of the other's cluster.
func (n *Node) connect() {
	addresses := map[string]string{}
	for _, member := range n.membership.GetMembers() {
		addresses[member.Name] = member.Address
	}
	if n.member != nil && len(addresses) == route.MaxNodes && n.membership.Named(n.config.Name) == nil {
		delete(addresses, n.membership.Members[0].Name) // the mesh counts this node too
	}
	if n.member != nil {
		addresses[n.config.Name] = ""
		// Until this member has applied a removal, its log may need the removed member's vote.
		for _, member := range n.member.Log().Membership().GetMembers() {
			if _, known := addresses[member.Name]; !known && len(addresses) < route.MaxNodes {
				addresses[member.Name] = member.Address
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.config.Peers)) {
		if _, known := addresses[name]; known || len(addresses) < route.MaxNodes {
			addresses[name] = n.config.Peers[name]
		}
	}
	if !maps.Equal(addresses, n.addresses) {
		n.addresses = addresses
		n.host.SetPeers(addresses)
	}
}

// tendCluster brings the node into a cluster, and returns when there is more to do.
func (n *Node) tendCluster(now clock.Time) (wake clock.Time) {
	if n.successor != nil && !n.Participant.Acting() {
		n.learn(now, n.successor)
		n.successor = nil
	}
	wake = clock.Never
	if n.founder != nil && n.portTrouble == "" {
		var first *wire.Membership
		if first, wake = n.founder.Tick(now, n.config.Wall()); first != nil {
			n.founder, n.founding = nil, true
			n.member.Log().Found(first)
		}
	}
	if n.member == nil && n.membership != nil || n.membership.WithID(n.config.ID) != nil {
		return wake
	}
	if now >= n.announceAt {
		n.announce(now)
	}
	return min(wake, n.announceAt)
}

// announce asks for the membership, which any member answers with. Once that is known, it asks the
// log's leader, whoever that is, to admit this directory.
func (n *Node) announce(now clock.Time) {
	n.announceAt = now.Add(max(announceEvery, time.Duration(len(n.membership.GetMembers()))*announcePerMember))
	blank := &wire.Message{Kind: &wire.Message_Blank{Blank: &wire.Blank{Id: n.config.ID}}}
	if n.membership != nil {
		n.Broadcast(blank, route.Shortest)
		return
	}
	asked := n.met
	if n.member != nil {
		const enough = 4
		asked = slices.DeleteFunc(slices.Sorted(maps.Keys(n.addresses)), func(name string) bool { return name == n.config.Name || !n.reachable(name) })
		n.random.Shuffle(len(asked), func(i, j int) { asked[i], asked[j] = asked[j], asked[i] })
		asked = asked[:min(len(asked), enough)]
	}
	for _, name := range asked {
		n.Send(name, blank, route.Shortest)
	}
}

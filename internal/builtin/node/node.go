// Package node is one node of the built-in engine, whole: a participant and its session, and on a
// member, the rest. It is a state machine with no I/O, goroutine or clock, which the real driver and
// the simulator both run. Call [Node.Tick] after every other call, and again at the time it returns.
package node

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/feed"
	"github.com/caucus/caucus/internal/builtin/member"
	"github.com/caucus/caucus/internal/builtin/membership"
	"github.com/caucus/caucus/internal/builtin/session"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// Host is what a node runs on. No method blocks or calls the node back.
type Host interface {
	// Send sends to a member or, on a member, to a client.
	Send(to string, payload []byte, reach route.Reach)
	// SetPeers replaces the members to keep in touch with.
	SetPeers(addresses map[string]string)
	// RoundTrips returns this node's round trips to the other members.
	RoundTrips() []*pb.RoundTrip
}

// MemberHost is what a member runs on.
type MemberHost interface {
	Host
	Broadcast(payload []byte, reach route.Reach)
	SetNote(note []byte)
	View() *route.View
	// Save starts a write, and in time calls [Node.Saved]. One is under way at most.
	Save(*wire.Record)
}

// Config describes a node.
type Config struct {
	election.Setup
	CrashHash []byte
	Seed      uint64
	Wall      func() time.Time
}

// MemberConfig adds what only a member has.
type MemberConfig struct {
	Config
	ID     uint64 // of its data directory
	Peers  map[string]string
	Stored *wire.Record
	MinLog int // see raftlog.New
	// Listen is how long an empty member listens for a live cluster. See [membership.Listen].
	Listen time.Duration
	// Quarantine is how long promises that Stored does not record may still run. The member takes no
	// part for that long, and then saves Stored.
	Quarantine time.Duration
}

// Node is not safe for concurrent use.
type Node struct {
	// Participant takes the process's wishes, except for its profile. See [Node.Offer].
	Participant *election.Participant

	config     MemberConfig // only its Config, on a client
	host       Host
	memberHost MemberHost // nil on a client
	random     *rand.Rand
	requester  *session.Requester
	subscriber *feed.Subscriber
	member     *member.Member      // nil on a client
	founder    *membership.Founder // nil unless it is an empty member that knows of no cluster

	failure error // why it has stopped for good
	leaveBy clock.Time
	// quarantineEnds is 0 once the node takes part, and clock.Never while it saves what it was given.
	quarantineEnds clock.Time

	trouble, directoryTrouble, portTrouble string
	note                                   string // what the other members are told

	cluster
	post
	measurements
}

// NewClient returns a client, which waits to meet a member.
func NewClient(now clock.Time, config Config, host Host) *Node {
	return newNode(now, MemberConfig{Config: config}, host, false)
}

// NewMember restores a member from its disk. It sends nothing until the first call.
func NewMember(now clock.Time, config MemberConfig, host MemberHost) (*Node, error) {
	if reason := config.Stored.Retired; reason != "" {
		return nil, errors.New(reason)
	}
	n := newNode(now, config, host, true)
	n.memberHost = host
	var err error
	n.member, err = member.New(member.Config{Name: config.Name, ID: config.ID, MinLog: config.MinLog, Wall: config.Wall, Logger: config.Logger}, config.Stored, memberHost{n}, n.random)
	if err != nil {
		return nil, err
	}
	if n.connect(); config.Quarantine > 0 {
		n.quarantineEnds = now.Add(config.Quarantine)
		config.Logger.Info("the data directory is of an earlier release; waiting out its promises before converting it", "wait", config.Quarantine)
	} else {
		n.start(now)
	}
	return n, nil
}

func (n *Node) start(now clock.Time) {
	c := &n.config
	if n.member.Start(now); n.membership == nil {
		n.founder = membership.NewFounder(now, membership.FounderConfig{
			Name: c.Name, ID: c.ID, Peers: c.Peers, MayFound: c.Stored.MayFound, Listen: c.Listen,
		}, n, n.random)
	}
	c.Stored, n.quarantineEnds = nil, 0
}

func newNode(now clock.Time, config MemberConfig, host Host, isMember bool) *Node {
	config.RideOut = cmp.Or(config.RideOut, session.DefaultRideOut)
	config.StopTime = cmp.Or(config.StopTime, election.DefaultStopTime(config.MinLease))
	n := &Node{config: config, host: host, random: rand.New(rand.NewPCG(config.Seed, 0))}
	n.post = post{grantAt: map[string]clock.Time{}, relays: map[string]knownRelay{}}
	n.measurements = measurements{offered: config.Profile, measuring: true, measureUntil: now.Add(awaitStragglers)}
	n.Participant = election.NewParticipant(config.Listener, n.profile(), config.Grace, config.StopTime)
	n.requester = session.New(session.Config{
		Name: config.Name, Advertise: config.Advertise, Member: isMember, CrashHash: config.CrashHash,
		RideOut: config.RideOut, StopTime: config.StopTime, MinLease: config.MinLease, Logger: config.Logger,
	}, n.Participant, n, n.random)
	n.subscriber = feed.NewSubscriber(n.Participant, n, n.random)
	return n
}

// Receive takes in a message from a member or a client.
func (n *Node) Receive(now clock.Time, from string, payload []byte) {
	message := new(wire.Message)
	if proto.Unmarshal(payload, message) != nil {
		return
	}
	if relay := message.GetRelay(); relay != nil {
		n.relayed(now, from, relay)
		return
	}
	if n.member == nil && message.GetGrant() != nil && n.membership.Named(from) != nil {
		n.grantAt[from] = now
	}
	n.dispatch(now, from, message)
}

func (n *Node) dispatch(now clock.Time, from string, message *wire.Message) {
	if !n.running() || !n.admit(now, from, message) {
		return
	}
	switch kind := message.Kind.(type) {
	case *wire.Message_Grant, *wire.Message_Reply:
		n.requester.Receive(now, from, message)
	case *wire.Message_Update:
		n.subscriber.Update(now, from, kind.Update)
	default:
		if n.member != nil {
			n.member.Receive(now, from, message)
		}
	}
}

// Standby may be called, and used, from any goroutine.
func (n *Node) Standby() *session.Standby { return &n.requester.Standby }

// Saved reports the result of the last write.
func (n *Node) Saved(now clock.Time, err error) {
	switch {
	case n.quarantineEnds == 0:
		n.member.Log().Saved(now, err)
	case err == nil:
		n.start(now)
	default:
		n.fail(now, err)
	}
}

func (n *Node) running() bool { return n.failure == nil && n.quarantineEnds == 0 }

// Crashed takes the value that a guard has revealed.
func (n *Node) Crashed(now clock.Time, value [32]byte) {
	if n.member != nil && n.running() {
		n.member.Crashed(now, value)
	}
}

// Do starts or continues an operator's order.
func (n *Node) Do(now clock.Time, order election.Order) (done bool, err error) {
	if n.member == nil || !n.running() {
		return false, election.ErrNotLeader
	}
	return n.member.Do(now, order)
}

// Leave ends the node's session. Go on calling Tick until Left.
func (n *Node) Leave(now clock.Time) {
	n.leaveBy = now.Add(time.Second + 4*n.Farthest())
	n.requester.Leave(now)
}

// Left reports whether the node has handed over all that it can. The lead of the log goes last, since
// Raft takes no proposal while that moves.
func (n *Node) Left(now clock.Time) bool {
	if now >= n.leaveBy || n.quarantineEnds != 0 {
		return true
	}
	if n.failure != nil {
		return n.member == nil || !n.member.Log().Writing()
	}
	return n.requester.Left() && (n.member == nil || !n.member.Leave())
}

// Tick does all that is due, and returns when more will be.
func (n *Node) Tick(now clock.Time) (wake clock.Time) {
	// Messages to itself come first, so that a member's own part hears of a release as soon as any.
	for {
		for len(n.loopback) > 0 {
			message := n.loopback[0]
			n.loopback = n.loopback[1:]
			n.dispatch(now, n.config.Name, message)
		}
		if wake = n.tickParts(now); len(n.loopback) == 0 {
			return wake
		}
	}
}

func (n *Node) tickParts(now clock.Time) (wake clock.Time) {
	if n.quarantineEnds != 0 {
		if now >= n.quarantineEnds {
			n.quarantineEnds = clock.Never
			n.memberHost.Save(n.config.Stored)
		}
		return n.quarantineEnds
	}
	if err := n.requester.Refusal(); err != nil {
		n.fail(now, err)
	}
	if n.failure != nil {
		n.Participant.Tick(now)
		if n.member != nil && n.member.Log().Writing() {
			return min(n.member.Log().Tick(now), n.Participant.Wake())
		}
		return n.Participant.Wake()
	}
	wake = min(n.tendCluster(now), n.measure(now))
	if n.member != nil {
		wake = min(wake, n.member.Tick(now))
		n.noteTrouble(now)
		if n.member.Log().Trouble(now) != "" {
			n.requester.LogStuck()
		}
	}
	if n.subscriber.Broken() {
		// Renewals take paths that nothing else does. A session that only they reach would never learn
		// that its turn had come, and would block its queues.
		n.requester.Wind(now, &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: "no member could send it the queues"})
	}
	return min(wake, n.requester.Tick(now), n.subscriber.Tick(now, n.requester))
}

// fail stops the node for good. Its terms are told to stop, and its lease runs out.
func (n *Node) fail(now clock.Time, err error) {
	if n.failure == nil {
		n.failure = err
		n.config.Logger.Error("this node has stopped for good", "cause", err)
		n.requester.Wind(now, &pb.Reason{Cause: pb.Cause_FAILOVER, Detail: election.Clip(err.Error())})
		n.Participant.SetConnected(false)
		n.config.Listener.Failed(err)
	}
}

// memberHost is the node as its member sees it.
type memberHost struct{ *Node }

func (h memberHost) Save(record *wire.Record)     { h.memberHost.Save(record) }
func (h memberHost) Membership() *wire.Membership { return h.membership }
func (h memberHost) Reachable(name string) bool   { return h.reachable(name) }

func (h memberHost) Applied(now clock.Time, membership *wire.Membership) {
	h.applied(now, membership)
}

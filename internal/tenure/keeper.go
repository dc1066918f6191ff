// Package tenure is what every engine shares: the seat that turns a lease into a term, and the
// contract between a node and whatever keeps its lease.
package tenure

import (
	"errors"
	"log/slog"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/vote"
)

// Keeper keeps one node's side of the lease. Its methods are safe for concurrent use, and only
// Close waits for the network.
type Keeper interface {
	// Receive takes in a peer's message. The payload is valid only during the call.
	Receive(from string, payload []byte)
	// Observe is called once to begin, and then whenever the network's view has changed.
	Observe()
	// Offer states on what terms the node would lead. See Seat.Offer.
	Offer(place.Profile)
	// Finish reports that the work of a term has returned, so that its lease may be released.
	Finish(token uint64)
	// Report describes the cluster as this node sees it.
	Report() Report
	// Do starts or continues a command. The caller repeats it until it is done or refused.
	Do(Command) (done bool, err error)
	// Close lingers briefly if a handover is under way, then frees everything.
	Close() error
}

// Setup is what every keeper is built from.
type Setup struct {
	Cluster, Name string
	Peers         map[string]string // name to address, this node included
	Network       Network
	Lease         time.Duration // the shortest lease; zero means the keeper's default
	Grace         time.Duration
	Profile       place.Profile // until the first Offer
	Clock         clock.Source
	Logger        *slog.Logger
	// Publish is called, one call at a time, whenever State changes. It never blocks, and never
	// calls the keeper.
	Publish func(State)
}

// State is the part of a keeper's knowledge that a node acts on.
type State struct {
	Leader Leader // this node or another; zero if none is known
	Hold   Hold   // this node's own term; zero if it has none
}

// Leader names a term's holder.
type Leader struct {
	Name  string
	Token uint64
	Cause Cause // why the lead last changed hands
}

// Report is a keeper's account of the cluster.
type Report struct {
	Members    []Member
	Survey     place.Survey
	Succession []string
	Lease      time.Duration // the current length
	Waiting    string        // what is missing, when there is no leader
}

// NoCandidate is a Report's Waiting when nobody may lead.
const NoCandidate = "no member is a candidate: each is a witness, unhealthy or has no work to run"

// CompareRules warns if a member's rule is not this node's.
func CompareRules(logger *slog.Logger, member string, theirs, ours vote.Rule) {
	if theirs != ours {
		logger.Warn("members disagree on the rule; the leader's is used", "member", member, "theirs", theirs, "ours", ours)
	}
}

// Member is one member of the cluster.
type Member struct {
	Name, Address string
	Joining       bool   // it has no vote yet
	Trouble       string // what an operator should know about it
}

// Command is an operator's request. Repeating one is harmless.
type Command struct {
	Op      Op     `json:"op"`
	Name    string `json:"name,omitempty"`
	Address string `json:"address,omitempty"`
}

// Op says what a Command asks for.
type Op string

// The operations.
const (
	OpPin    Op = "pin"
	OpUnpin  Op = "unpin"
	OpAdd    Op = "add"
	OpRemove Op = "remove"
)

// ErrNotLeader means that another member must be asked.
var ErrNotLeader = errors.New("this member does not lead")

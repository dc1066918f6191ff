package election

import (
	"log/slog"
	"time"

	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// Backend is one node's side of an engine. Its methods are safe for concurrent use, and only Close
// waits for the network or a disk. Those that share a name with a method of [Participant] do the same.
type Backend interface {
	Follow(election string, follow bool)
	Stand(election string, candidacy *pb.Candidacy)
	Withdraw(election string)
	// Offer replaces the profile. The built-in engine adds its own round trips to the members.
	Offer(*pb.Profile)
	Finish(term *Term, failure error)
	SetBusy(term *Term, busy bool) bool
	ReadCheckpoint(term *Term, done func(Saved, error))
	WriteCheckpoint(term *Term, value []byte, done func(Saved, error))

	// Inspect calls look with what the node knows. Look runs under the backend's lock, so it must be
	// quick, and must neither change nor keep the table.
	Inspect(look func(Snapshot))
	// Do starts or continues an order. The caller repeats it until it is done or refused.
	Do(Order) (done bool, err error)
	// Close ends the session, lingers briefly so that successors hear of it, and frees everything.
	// If a term is still unfinished, it leaves the lease to run out instead.
	Close() error
}

// Setup is what every backend is built from.
type Setup struct {
	Cluster, Name, Advertise string
	Profile                  *pb.Profile // until the first Offer
	Grace                    time.Duration
	// Zero means the engine's default for each of these. MinLease is a floor under the lease.
	RideOut, StopTime, MinLease time.Duration
	Listener                    Listener
	Clock                       clock.Source
	// Logger may be called under the backend's lock, so it must not block or run a user's code.
	Logger *slog.Logger
}

// Snapshot is a backend's account of its cluster.
type Snapshot struct {
	// Table is nil on a client of the built-in engine, and on a member that has not joined yet.
	Table *Table
	// Silent reports whether a session has missed renewals, though it has not ended.
	Silent  func(SessionID) bool
	Members []Member // empty on a hosted engine

	Connected bool   // the node is in touch with a majority, or with the server
	CaughtUp  bool   // it is a voter that has applied what the log has committed, or needs to be none
	LeadsLog  bool   // so no other member's table is newer
	Waiting   string // what it lacks, if it is not connected or no term can begin
	// NamedDenied is the server's refusal, if Table lacks the named elections for want of rights.
	NamedDenied error

	// These are the node's own. RideOut is the longest outage that would end none of its terms.
	Lease, RideOut, StopTime time.Duration
}

// Member is one member of the built-in engine's cluster.
type Member struct {
	Name, Address string
	Joining       bool // it has no vote yet
	Reachable     bool
	Trouble       string // what an operator should know about it
}

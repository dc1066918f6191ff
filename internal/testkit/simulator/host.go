package simulator

import (
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

// maxBacklog is how many packets a paused process's socket keeps.
const maxBacklog = 200

// Host is a machine: a clock, perhaps a disk, and perhaps a running node. Changes to its settings
// count from the next start.
type Host struct {
	Name   string
	Index  int
	Client bool
	Disk   Disk
	Peers  []string // its own list, which may be stale; nil for the world's
	// Rate is how fast the host's clock runs against true time, and Skew how wrong its wall clock is.
	Rate        float64
	Skew, Lease time.Duration
	// Stopping is how long the host's work takes to stop when told to.
	Stopping time.Duration

	world    *World
	profile  *pb.Profile
	standing bool
	process  *process       // nil while the host is down
	latest   map[int]uint64 // the last-sent packet to have come from each host
}

// AddMember adds a host with a disk, which is not yet started.
func (w *World) AddMember(name string) *Host {
	host := &Host{
		Name: name, Index: len(w.Hosts), Rate: 1, Stopping: time.Millisecond, Disk: Disk{Latency: 2 * time.Millisecond},
		world: w, profile: &pb.Profile{Healthy: true}, standing: true, latest: map[int]uint64{},
	}
	w.Hosts = append(w.Hosts, host)
	return host
}

// AddClient adds a host with no disk, which is not yet started.
func (w *World) AddClient(name string) *Host {
	host := w.AddMember(name)
	host.Client = true
	return host
}

// Members lists the hosts that have disks.
func (w *World) Members() []*Host {
	return slices.DeleteFunc(slices.Clone(w.Hosts), func(h *Host) bool { return h.Client })
}

// Up reports whether the host's node has been started, paused or not.
func (h *Host) Up() bool { return h.process != nil }

// Start starts the node if it is down. Its clock begins anywhere, as after a reboot.
func (h *Host) Start() {
	if !h.Up() {
		h.world.tracef("%s starts", h.Name)
		h.process = startProcess(h)
		h.Stand(h.standing)
	}
}

// Crash stops the node dead. Its work is taken to go on until its deadline, the worst case.
func (h *Host) Crash() {
	if h.Up() {
		h.world.tracef("%s crashes", h.Name)
		table := h.Snapshot().Table
		h.process.dead, h.process = true, nil
		h.Disk.settle(h.Disk.pending != nil && !h.world.befalls("write lost in a crash", 0.5))
		if table != nil && table.Index > h.Disk.stored.GetHardState().GetCommit() {
			h.world.Seen["restart behind the applied index"]++
		}
	}
}

// Kill stops the node dead under a guard, which ends its work after a while and then proves that.
func (h *Host) Kill(guardTakes time.Duration) {
	if p := h.process; p != nil {
		h.Crash()
		h.world.After(guardTakes, p.proveCrash)
	}
}

// Leave shuts the node down as Close does: its work stops, and it lingers for its successors.
func (h *Host) Leave() {
	p := h.process
	if p == nil || p.paused {
		return
	}
	h.world.tracef("%s leaves", h.Name)
	p.stand(false)
	// The next run reports any failure.
	_, _ = h.world.RunUntil(h.world.Grace, func() bool { return p.dead || len(p.terms) == 0 })
	p.do(p.node.Leave)
	for left := false; !left && !p.dead && h.world.Run(5*time.Millisecond) == nil; {
		p.do(func(now clock.Time) { left = p.node.Left(now) })
	}
	if h.process == p {
		h.Crash()
	}
}

// Wipe replaces the host, work and all, with one that has an empty disk and is not yet started.
func (h *Host) Wipe() {
	h.Crash()
	h.world.tracef("%s is wiped", h.Name)
	h.world.Seen["disk wiped"]++
	h.Disk = Disk{Latency: h.Disk.Latency, Landing: h.Disk.Landing}
	for _, term := range h.world.Terms {
		if term.Holder == h {
			term.end()
		}
	}
}

// Pause freezes the node for a while. Its clock runs on, and so does its work.
func (h *Host) Pause(span time.Duration) {
	if p := h.process; p != nil && !p.paused {
		h.world.tracef("%s pauses for %v", h.Name, span)
		h.world.Seen["pause"]++
		p.paused = true
		h.world.After(span, p.resume)
	}
}

// Offer changes the host's profile, which outlasts restarts.
func (h *Host) Offer(change func(*pb.Profile)) {
	h.profile = proto.CloneOf(h.profile)
	change(h.profile)
	h.world.tracef("%s offers {%v}", h.Name, h.profile)
	if p, profile := h.process, h.profile; p != nil {
		p.do(func(now clock.Time) { p.node.Offer(now, profile) })
	}
}

// Stand makes the host a candidate in every election, or in none, through restarts too.
func (h *Host) Stand(standing bool) {
	if h.standing = standing; h.Up() {
		h.process.stand(standing)
	}
}

// Resign makes all the host's work return of its own accord.
func (h *Host) Resign(failure error) {
	if p := h.process; p != nil {
		for _, term := range slices.Clone(p.terms) {
			p.finish(term, failure)
		}
	}
}

// Leader returns who leads a shard, as far as the host knows.
func (h *Host) Leader(name string, shard int) election.Leader {
	if !h.Up() {
		return election.Leader{}
	}
	return h.process.node.Participant.Leader(name, shard)
}

// Snapshot returns the host's account of the cluster, which is empty if it is down.
func (h *Host) Snapshot() election.Snapshot {
	if !h.Up() {
		return election.Snapshot{}
	}
	return h.process.node.Snapshot(h.process.now())
}

// Ask puts an order to each running member once, as one round of an operator's command does.
func (w *World) Ask(order election.Order) (done bool, refusal error) {
	for _, host := range w.Hosts {
		if p := host.process; p != nil && !p.paused {
			p.do(func(now clock.Time) { done, refusal = p.node.Do(now, order) })
			if done || refusal != nil && !errors.Is(refusal, election.ErrNotLeader) {
				w.tracef("%s answers %+v: %v, %v", host.Name, order, done, refusal)
				return done, refusal
			}
		}
	}
	return false, nil
}

func (h *Host) arrive(order uint64, arrived packet) {
	if order < h.latest[arrived.from.Index] {
		h.world.Seen["packet overtaken"]++
	} else {
		h.latest[arrived.from.Index] = order
	}
	switch p := h.process; {
	case p == nil || p.standByFor(arrived):
	case !p.paused:
		p.receive(p.now(), arrived)
		p.settle()
	case len(p.backlog) < maxBacklog:
		arrived.data = slices.Clone(arrived.data)
		p.do(func(now clock.Time) { p.receive(now, arrived) })
	}
}

package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/mesh/route"
	"github.com/caucus/caucus/internal/tenure"
)

// maxBacklog is how many packets a paused process's socket keeps.
const maxBacklog = 200

// Host is a machine: a clock, a disk, and perhaps a running member.
type Host struct {
	Name  string
	Index int
	Disk  Disk
	// Rate is how fast the host's clock runs against true time. It counts from the next start.
	Rate float64
	// Lease, if set, replaces the world's from the next start.
	Lease time.Duration
	// StopTime is how long the host's work takes to stop when told to.
	StopTime time.Duration

	world   *World
	profile place.Profile
	process *process               // nil while the host is down
	latest  [route.MaxNodes]uint64 // the last-sent packet to have come from each host
}

// AddHost adds a host that is not yet started.
func (w *World) AddHost(name string) *Host {
	host := &Host{
		Name: name, Index: len(w.Hosts), Rate: 1, StopTime: time.Millisecond,
		Disk: Disk{Latency: 2 * time.Millisecond}, world: w, profile: place.Profile{Standing: true, Healthy: true},
	}
	w.Hosts = append(w.Hosts, host)
	return host
}

// Up reports whether the host's member has been started, paused or not.
func (h *Host) Up() bool { return h.process != nil }

// Start starts the member if it is down. Its clock begins anywhere, as after a reboot.
func (h *Host) Start() {
	if !h.Up() {
		h.world.tracef("%s starts", h.Name)
		h.process = startProcess(h)
		h.process.do(func(clock.Time) {})
	}
}

// Crash stops the member dead. Its work is taken to go on until its deadline, the worst case.
func (h *Host) Crash() {
	if h.Up() {
		h.world.tracef("%s crashes", h.Name)
		h.process.dead, h.process = true, nil
		h.Disk.settle(h.Disk.pending != nil && !h.world.befalls("write lost in a crash", 0.5))
	}
}

// Leave shuts the member down as Close does, lingering for a successor.
func (h *Host) Leave() {
	if p := h.process; p != nil {
		p.do(p.machine.Leave)
		_, _ = h.world.RunUntil(2*time.Second, func() bool { return !p.machine.Lingering() }) // the next run reports a failure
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
			term.End = min(term.End, h.world.Now)
		}
	}
}

// Pause freezes the member for a while. Its clock runs on.
func (h *Host) Pause(span time.Duration) {
	if p := h.process; p != nil && !p.paused {
		h.world.tracef("%s pauses for %v", h.Name, span)
		h.world.Seen["pause"]++
		p.paused = true
		h.world.After(span, p.resume)
	}
}

// Offer changes the terms on which the host would lead. They outlast restarts.
func (h *Host) Offer(change func(*place.Profile)) {
	change(&h.profile)
	h.world.tracef("%s offers %+v", h.Name, h.profile)
	if p := h.process; p != nil {
		p.do(func(now clock.Time) { p.machine.Offer(now, h.profile) })
	}
}

// Resign makes the host's work return of its own accord.
func (h *Host) Resign() {
	if p := h.process; p != nil && p.term != nil {
		p.finish(p.term)
	}
}

// Leader returns who leads, as far as the host knows.
func (h *Host) Leader() tenure.Leader {
	if !h.Up() {
		return tenure.Leader{}
	}
	return h.process.machine.State().Leader
}

// Report returns the host's account of the cluster, which is empty if it is down or paused.
func (h *Host) Report() (report tenure.Report) {
	if p := h.process; p != nil && !p.paused {
		p.do(func(now clock.Time) { report = p.machine.Report(now) })
	}
	return report
}

// Ask puts a command to each running member once, as one round of a client does.
func (w *World) Ask(command tenure.Command) (done bool, refusal error) {
	for _, host := range w.Hosts {
		if p := host.process; p != nil && !p.paused {
			p.do(func(now clock.Time) { done, refusal = p.machine.Do(now, command) })
			if done || refusal != nil && !errors.Is(refusal, tenure.ErrNotLeader) {
				w.tracef("%s answers %+v: %v, %v", host.Name, command, done, refusal)
				return done, refusal
			}
		}
	}
	return false, nil
}

func (h *Host) arrive(from *Host, order uint64, packet []byte) {
	if order < h.latest[from.Index] {
		h.world.Seen["packet overtaken"]++
	}
	h.latest[from.Index] = max(h.latest[from.Index], order)
	switch p := h.process; {
	case p == nil:
	case !p.paused:
		p.router.Receive(p.now(), from.Name, packet)
		p.settle()
	case len(p.backlog) < maxBacklog:
		packet = slices.Clone(packet)
		p.do(func(now clock.Time) { p.router.Receive(now, from.Name, packet) })
	}
}

package once

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/vote"
)

const (
	// measureTime lets the links to the last process to start come up, and their figures settle.
	measureTime = time.Second
	// A leaving process stays for at least minLinger, so that its own last update gets out. It waits
	// up to maxLinger for the others', since the very last update can never be confirmed.
	minLinger = 300 * time.Millisecond
	maxLinger = 3 * time.Second
)

// process gathers the peers, runs the ring among them, and decides when none needs it any more.
type process struct {
	net      *mesh.Mesh
	metadata metadata
	ring     ringPeer
	// membership holds the Process of each name, fixed when its ring peer wakes. Until then it is nil.
	membership []uint64
	met        map[uint64]bool // the processes that have been seen eligible
	gatheredAt time.Time
	leavingAt  time.Time
	winner     string
}

// peer is what the mesh knows of one name.
type peer struct {
	name      string
	metadata  metadata // zero if none has come
	reachable bool
	roundTrip time.Duration
}

func newProcess(net *mesh.Mesh, name string, peers map[string]string, rule vote.Rule, counter ring.Counter) *process {
	names := slices.SortedFunc(maps.Keys(peers), latency.CompareNames)
	self := slices.Index(names, name)
	p := &process{
		net: net, met: map[uint64]bool{},
		metadata: metadata{Format: metadataFormat, Process: rand.Uint64(), Settings: newSettings(names, rule, counter)},
		ring:     ringPeer{names: names, self: self, node: ring.NewNode(ring.ID(self), len(names), counter), send: net.Send},
	}
	net.SetNote(encode(p.metadata))
	return p
}

// receive drops what comes before this process's own ballot is ready. The sender repeats it.
func (p *process) receive(now time.Time, from string, payload []byte) error {
	if p.membership == nil {
		return nil
	}
	return p.ring.receive(now, from, payload)
}

// advance does whatever the time and the peers' metadata allows, and reports whether the process may go.
func (p *process) advance(now time.Time) (over bool, err error) {
	peers := p.peers()
	if p.metadata.Phase == electing {
		if err := p.elect(now, peers); err != nil {
			return false, err
		}
	}
	// One that is leaving vouches for all, even for those whose own metadata did not get here.
	if p.metadata.Phase == decided && (len(p.behind(peers, decided)) == 0 || p.anyLeaving(peers)) {
		p.enter(leaving)
		p.leavingAt = now
	}
	if p.metadata.Phase != leaving {
		p.ring.resend(now)
		return false, nil
	}
	stayed := now.Sub(p.leavingAt)
	return stayed >= maxLinger || stayed >= minLinger && len(p.behind(peers, leaving)) == 0, nil
}

func (p *process) enter(next phase) {
	p.metadata.Phase = next
	p.net.SetNote(encode(p.metadata))
}

func (p *process) giveUp(cause error) {
	copy(p.metadata.Failure[:], cause.Error())
	p.net.SetNote(encode(p.metadata))
}

// peers returns every name in ring order, this process's own included.
func (p *process) peers() []peer {
	view := p.net.View()
	peers := make([]peer, len(p.ring.names))
	for i, name := range p.ring.names {
		at := slices.Index(view.Names, name)
		peers[i].name = name
		_, peers[i].roundTrip, peers[i].reachable = view.Path(view.Self, at)
		if n, ok := decode[metadata](view.Notes[at]); ok && n.Format == metadataFormat {
			peers[i].metadata = n
		}
	}
	peers[p.ring.self].metadata = p.metadata
	return peers
}

// eligible reports whether a peer can join an election that is yet to start. One that has decided
// without this process's ballot is left over from an earlier election.
func (p peer) eligible() bool {
	return p.reachable && p.metadata.Format == metadataFormat && p.metadata.Phase == electing && !p.metadata.failed()
}

func (p *process) elect(now time.Time, peers []peer) (err error) {
	if err := p.conflict(peers); err != nil {
		return err
	}
	if p.membership == nil && p.ready(now, peers) {
		var own ballot
		for i, peer := range peers {
			p.membership = append(p.membership, peer.metadata.Process)
			p.ring.election += peer.metadata.Process
			own[i] = uint32(peer.roundTrip.Microseconds())
		}
		if err := p.ring.wake(now, own); err != nil {
			return err
		}
	}
	if p.ring.node.Done() {
		if p.winner, err = p.ring.winner(p.metadata.Settings.Rule); err == nil {
			p.enter(decided)
		}
	}
	return err
}

// conflict finds a fault that waiting will not mend.
func (p *process) conflict(peers []peer) error {
	troubles := p.net.Troubles()
	for _, name := range slices.Sorted(maps.Keys(troubles)) {
		if mesh.Refused(troubles[name]) {
			return troubles[name]
		}
	}
	for i, peer := range peers {
		if peer.reachable && peer.metadata.Format == metadataFormat && peer.metadata.Phase == electing {
			if err := p.metadata.Settings.check(peer.name, peer.metadata.Settings); err != nil {
				return err
			}
		}
		if peer.metadata.failed() && p.met[peer.metadata.Process] {
			return fmt.Errorf("%s gave up, saying %q", peer.name, bytes.TrimRight(peer.metadata.Failure[:], "\x00"))
		}
		if !peer.eligible() {
			continue
		}
		p.met[peer.metadata.Process] = true
		if p.membership != nil && p.membership[i] != peer.metadata.Process {
			return fmt.Errorf("%s restarted during the election, or two processes have that name; start all again, each with its own", peer.name)
		}
	}
	return nil
}

func (p *process) ready(now time.Time, peers []peer) bool {
	if slices.ContainsFunc(peers, func(p peer) bool { return !p.eligible() }) {
		return false
	}
	if p.gatheredAt.IsZero() {
		p.gatheredAt = now
	}
	rule := p.metadata.Settings.Rule
	return rule == vote.LowestID || rule == vote.Random || now.Sub(p.gatheredAt) >= measureTime
}

// behind names the processes that are not known to have reached a phase. One that has given up, or
// that another has replaced, needs nothing more.
func (p *process) behind(peers []peer, wanted phase) (names []string) {
	for i, peer := range peers {
		if peer.metadata.Phase < wanted && !peer.metadata.failed() && peer.metadata.Process == p.membership[i] {
			names = append(names, peer.name)
		}
	}
	return names
}

func (p *process) anyLeaving(peers []peer) bool {
	return slices.ContainsFunc(peers, func(other peer) bool {
		return other.metadata.Phase == leaving && slices.Contains(p.membership, other.metadata.Process)
	})
}

// awaited says whom the process is waiting for.
func (p *process) awaited() string {
	peers := p.peers()
	if p.metadata.Phase != electing {
		return strings.Join(p.behind(peers, decided), ", ") + " to learn the winner"
	}
	var unseen, gone []string
	for _, peer := range peers {
		if peer.metadata.Format != metadataFormat {
			unseen = append(unseen, peer.name)
		} else if !peer.reachable || p.membership == nil && !peer.eligible() {
			gone = append(gone, peer.name)
		}
	}
	switch {
	case unseen != nil: // those that have gone most likely tired of waiting for the same
		return strings.Join(unseen, ", ")
	case gone != nil:
		return strings.Join(gone, ", ")
	case p.membership == nil:
		return "round trips to be measured"
	}
	return "ring messages from " + p.ring.names[p.ring.previous()]
}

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
	// A leaving process stays for at least minFarewell, so that its own last note gets out. It waits
	// up to maxFarewell for the others' last notes, since the very last can never be confirmed.
	minFarewell = 300 * time.Millisecond
	maxFarewell = 3 * time.Second
)

// process gathers the peers, runs a station among them, and decides when none needs it any more.
type process struct {
	net     *mesh.Mesh
	note    note
	station station
	// roster holds the Process of each name, fixed when the station wakes. Until then it is nil.
	roster     []uint64
	met        map[uint64]bool // the processes that have been seen standing
	gatheredAt time.Time
	leavingAt  time.Time
	winner     string
}

// peer is what the mesh knows of one name.
type peer struct {
	name      string
	note      note // zero if none has come
	reachable bool
	roundTrip time.Duration
}

func newProcess(net *mesh.Mesh, name string, peers map[string]string, rule vote.Rule, counter ring.Counter) *process {
	names := slices.SortedFunc(maps.Keys(peers), latency.CompareNames)
	self := slices.Index(names, name)
	p := &process{
		net: net, met: map[uint64]bool{},
		note:    note{Format: noteFormat, Process: rand.Uint64(), Terms: newTerms(names, rule, counter)},
		station: station{names: names, self: self, node: ring.NewNode(ring.ID(self), len(names), counter), send: net.Send},
	}
	net.SetNote(encode(p.note))
	return p
}

// receive drops what comes before this process's own ballot is ready. The sender repeats it.
func (p *process) receive(now time.Time, from string, payload []byte) error {
	if p.roster == nil {
		return nil
	}
	return p.station.receive(now, from, payload)
}

// advance does whatever the time and the peers' notes allow, and reports whether the process may go.
func (p *process) advance(now time.Time) (over bool, err error) {
	peers := p.peers()
	if p.note.Phase == electing {
		if err := p.elect(now, peers); err != nil {
			return false, err
		}
	}
	// One that is leaving vouches for all, even for those whose own notes did not get here.
	if p.note.Phase == decided && (len(p.behind(peers, decided)) == 0 || p.anyLeaving(peers)) {
		p.enter(leaving)
		p.leavingAt = now
	}
	if p.note.Phase != leaving {
		p.station.resend(now)
		return false, nil
	}
	stayed := now.Sub(p.leavingAt)
	return stayed >= maxFarewell || stayed >= minFarewell && len(p.behind(peers, leaving)) == 0, nil
}

func (p *process) enter(next phase) {
	p.note.Phase = next
	p.net.SetNote(encode(p.note))
}

func (p *process) giveUp(cause error) {
	copy(p.note.Failure[:], cause.Error())
	p.net.SetNote(encode(p.note))
}

// peers returns every name in ring order, this process's own included.
func (p *process) peers() []peer {
	view := p.net.View()
	peers := make([]peer, len(p.station.names))
	for i, name := range p.station.names {
		at := slices.Index(view.Names, name)
		peers[i].name = name
		_, peers[i].roundTrip, peers[i].reachable = view.Path(view.Self, at)
		if n, ok := decode[note](view.Notes[at]); ok && n.Format == noteFormat {
			peers[i].note = n
		}
	}
	peers[p.station.self].note = p.note
	return peers
}

// standing reports whether a peer can join an election that is yet to start. One that has decided
// without this process's ballot is left over from an earlier election.
func (p peer) standing() bool {
	return p.reachable && p.note.Format == noteFormat && p.note.Phase == electing && !p.note.failed()
}

func (p *process) elect(now time.Time, peers []peer) (err error) {
	if err := p.conflict(peers); err != nil {
		return err
	}
	if p.roster == nil && p.ready(now, peers) {
		var own ballot
		for i, peer := range peers {
			p.roster = append(p.roster, peer.note.Process)
			p.station.election += peer.note.Process
			own[i] = uint32(peer.roundTrip.Microseconds())
		}
		if err := p.station.wake(now, own); err != nil {
			return err
		}
	}
	if p.station.node.Done() {
		if p.winner, err = p.station.winner(p.note.Terms.Rule); err == nil {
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
		if peer.reachable && peer.note.Format == noteFormat && peer.note.Phase == electing {
			if err := p.note.Terms.check(peer.name, peer.note.Terms); err != nil {
				return err
			}
		}
		if peer.note.failed() && p.met[peer.note.Process] {
			return fmt.Errorf("%s gave up, saying %q", peer.name, bytes.TrimRight(peer.note.Failure[:], "\x00"))
		}
		if !peer.standing() {
			continue
		}
		p.met[peer.note.Process] = true
		if p.roster != nil && p.roster[i] != peer.note.Process {
			return fmt.Errorf("%s restarted during the election, or two processes have that name; start all again, each with its own", peer.name)
		}
	}
	return nil
}

func (p *process) ready(now time.Time, peers []peer) bool {
	if slices.ContainsFunc(peers, func(p peer) bool { return !p.standing() }) {
		return false
	}
	if p.gatheredAt.IsZero() {
		p.gatheredAt = now
	}
	rule := p.note.Terms.Rule
	return rule == vote.LowestID || rule == vote.Random || now.Sub(p.gatheredAt) >= measureTime
}

// behind names the processes that are not known to have reached a phase. One that has given up, or
// that another has replaced, needs nothing more.
func (p *process) behind(peers []peer, wanted phase) (names []string) {
	for i, peer := range peers {
		if peer.note.Phase < wanted && !peer.note.failed() && peer.note.Process == p.roster[i] {
			names = append(names, peer.name)
		}
	}
	return names
}

func (p *process) anyLeaving(peers []peer) bool {
	return slices.ContainsFunc(peers, func(other peer) bool {
		return other.note.Phase == leaving && slices.Contains(p.roster, other.note.Process)
	})
}

// awaited says whom the process is waiting for.
func (p *process) awaited() string {
	peers := p.peers()
	if p.note.Phase != electing {
		return strings.Join(p.behind(peers, decided), ", ") + " to learn the winner"
	}
	var unseen, gone []string
	for _, peer := range peers {
		if peer.note.Format != noteFormat {
			unseen = append(unseen, peer.name)
		} else if !peer.reachable || p.roster == nil && !peer.standing() {
			gone = append(gone, peer.name)
		}
	}
	switch {
	case unseen != nil: // those that have gone most likely tired of waiting for the same
		return strings.Join(unseen, ", ")
	case gone != nil:
		return strings.Join(gone, ", ")
	case p.roster == nil:
		return "round trips to be measured"
	}
	return "ring messages from " + p.station.names[p.station.previous()]
}

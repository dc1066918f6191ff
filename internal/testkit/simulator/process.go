package simulator

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/membership"
	"github.com/caucus/caucus/internal/builtin/node"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

// dialEvery is how often a process shakes hands with a peer that it does not hear.
const dialEvery = 500 * time.Millisecond

// epoch is the wall clock's reading when a world begins.
var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// process is one run of a node, with what the driver and the mesh would give it.
type process struct {
	host   *Host
	world  *World
	node   *node.Node
	router *route.Router // nil on a client
	id     string        // a client's
	proof  [32]byte

	origin    clock.Time
	startedAt time.Duration
	rate      float64

	peers     []string
	listed    []string
	heardAt   map[string]time.Duration // on a client, by member
	delivered []delivery
	version   uint64     // of the router's view, when the node last ran
	nodeAt    clock.Time // when the node next wants to run
	timerAt   time.Duration

	terms        []*Term // whose work has not returned
	paused, dead bool
	stalled      bool // paused, but for its standby
	backlog      []func(clock.Time)
}

type delivery struct {
	from    string
	payload []byte
}

func startProcess(h *Host) *process {
	w := h.world
	p := &process{
		host: h, world: w, origin: clock.Time(time.Hour + w.upTo(1000*time.Hour)), startedAt: w.Now, rate: h.Rate,
		heardAt: map[string]time.Duration{}, listed: slices.Clone(w.Listed), timerAt: -1,
	}
	if h.Peers != nil {
		p.listed = h.Peers
	}
	if h.Rate != 1 {
		w.Seen["clock drift"]++
	}
	binary.BigEndian.PutUint64(p.proof[:], w.random.Uint64())
	hash := sha256.Sum256(p.proof[:])
	config := node.Config{
		Setup: election.Setup{
			Name: h.Name, Profile: h.profile, Grace: w.Grace, RideOut: w.RideOut, MinLease: h.Lease, Listener: listener{p}, Logger: w.logger(h),
		},
		CrashHash: hash[:], Seed: w.random.Uint64(), Wall: func() time.Time { return epoch.Add(w.Now + h.Skew) },
	}
	if h.Client {
		p.id = fmt.Sprintf("@%s:%d", h.Name, w.counter)
		p.node = node.NewClient(p.now(), config, p)
	} else {
		p.startMember(config)
	}
	w.After(0, p.dial)
	return p
}

func (p *process) startMember(config node.Config) {
	w, disk := p.world, &p.host.Disk
	if disk.id == 0 {
		disk.id = w.random.Uint64()>>1 | 1
	}
	peers := map[string]string{}
	for _, name := range p.listed {
		peers[name] = name
	}
	p.router = route.New(p.host.Name, w.random.Uint64(), p)
	var err error
	p.node, err = node.NewMember(p.now(), node.MemberConfig{
		Config: config, ID: disk.id, Peers: peers, Stored: disk.load(), MinLog: w.MinLog, Listen: membership.Listen,
	}, p)
	if err != nil {
		panic(fmt.Sprintf("%s cannot start: %v", p.host.Name, err))
	}
}

func (p *process) now() clock.Time {
	return p.origin.Add(time.Duration(float64(p.world.Now-p.startedAt) * p.rate))
}

// trueTime returns the first instant at which the process's clock has reached t.
func (p *process) trueTime(t clock.Time) time.Duration {
	if t == clock.Never {
		return time.Duration(clock.Never)
	}
	return p.startedAt + time.Duration(float64(t.Sub(p.origin))/p.rate) + 1
}

// do makes one call of the node, now or when the process resumes.
func (p *process) do(call func(clock.Time)) {
	switch {
	case p.dead:
	case p.paused:
		p.backlog = append(p.backlog, call)
	default:
		call(p.now())
		p.nodeAt = 0
		p.settle()
	}
}

// settle runs the node if anything has happened that the real driver would run it for.
func (p *process) settle() {
	now := p.now()
	for _, d := range p.delivered {
		p.node.Receive(now, d.from, d.payload)
		p.nodeAt = 0
	}
	p.delivered = p.delivered[:0]
	wake := clock.Never
	if p.router != nil {
		if p.router.Tick(now); p.router.Version() != p.version {
			p.version, p.nodeAt = p.router.Version(), 0
		}
	}
	if now >= p.nodeAt {
		p.nodeAt = p.node.Tick(now)
	}
	if p.router != nil {
		wake = p.router.Tick(now)
	}
	// A real timer takes a moment to ring, even when it is already due.
	at := max(p.trueTime(min(wake, p.nodeAt)), p.world.Now+10*time.Microsecond)
	if at != time.Duration(clock.Never) && (p.timerAt < 0 || at < p.timerAt) {
		p.timerAt = at
		p.world.post(at - p.world.Now).timer = p
	}
}

func (p *process) ring(at time.Duration) {
	if at == p.timerAt {
		if p.timerAt = -1; !p.dead && !p.paused {
			p.settle()
		}
	}
}

// resume runs the timers or the backlog first, as either may happen.
func (p *process) resume() {
	if p.paused, p.stalled = false, false; p.world.chance(0.5) {
		p.do(func(clock.Time) {})
	}
	for len(p.backlog) > 0 && !p.paused {
		call := p.backlog[0]
		p.backlog = p.backlog[1:]
		p.do(call)
	}
	p.do(func(clock.Time) {})
}

func (p *process) stand(standing bool) {
	p.do(func(now clock.Time) {
		for _, e := range p.world.Elections {
			if p.node.Participant.Follow(e.Name, e.Name == election.Default || !p.host.Client); standing {
				p.node.Participant.Stand(now, e.Name, &pb.Candidacy{Shards: uint32(e.Shards)})
			} else {
				p.node.Participant.Withdraw(now, e.Name)
			}
		}
	})
}

func (p *process) dial() {
	if p.dead {
		return
	}
	p.world.After(dialEvery, p.dial)
	targets := p.peers
	if p.host.Client && !slices.ContainsFunc(targets, p.hears) {
		targets = slices.Concat(targets, p.listed)
	}
	for _, name := range targets {
		if name != p.host.Name && !p.hears(name) && !p.paused {
			p.world.transmit(packet{dial, p.host, p.world.Host(name), p.id, p.node.Introduce()})
		}
	}
}

func (p *process) hears(name string) bool {
	if p.router == nil {
		return p.heardAt[name] != 0 && p.world.Now-p.heardAt[name] < 2*time.Second
	}
	view := p.router.View()
	return view.RTT[view.Self][slices.Index(view.Names, name)] > 0
}

func (p *process) receive(now clock.Time, arrived packet) {
	from := arrived.from.Name
	if arrived.from.Client {
		from = arrived.client
	} else if p.host.Client && arrived.client != p.id {
		return // it is for an earlier process of this host
	}
	switch arrived.kind {
	case routed:
		p.router.Receive(now, from, arrived.data)
		return
	case direct:
		p.heardAt[arrived.from.Name] = p.world.Now
		p.Deliver(from, arrived.data)
	case dial:
		p.node.Meet(now, from, arrived.data)
		p.world.transmit(packet{dialAnswer, p.host, arrived.from, arrived.client, p.node.Introduce()})
	case dialAnswer:
		p.node.Meet(now, from, arrived.data)
	case question:
		p.Deliver(from+askerSuffix, arrived.data)
	case answer:
	case crashProof:
		p.node.Crashed(now, [32]byte(arrived.data))
	}
	p.nodeAt = 0
}

func (p *process) proveCrash() {
	p.world.Seen["crash proved"]++
	for _, term := range p.terms {
		term.end()
	}
	for _, name := range p.peers {
		p.world.transmit(packet{kind: crashProof, from: p.host, to: p.world.Host(name), data: p.proof[:]})
	}
}

// Transmit implements route.Output.
func (p *process) Transmit(neighbour string, data []byte) {
	p.world.transmit(packet{kind: routed, from: p.host, to: p.world.Host(neighbour), data: data})
}

// Deliver implements route.Output.
func (p *process) Deliver(from string, payload []byte) {
	if message := new(wire.Message); p.world.Drop != nil && proto.Unmarshal(payload, message) == nil && p.world.Drop(from, p.host, message) {
		return
	}
	p.delivered = append(p.delivered, delivery{from, slices.Clone(payload)})
}

// Send implements node.Host.
func (p *process) Send(to string, payload []byte, reach route.Reach) {
	switch {
	case p.answerAsker(to, payload):
	case p.router == nil:
		p.world.transmit(packet{direct, p.host, p.world.Host(to), p.id, payload})
	case transport.IsClient(to):
		name, _, _ := strings.Cut(to[1:], ":")
		p.world.transmit(packet{direct, p.host, p.world.Host(name), to, payload})
	default:
		p.router.Send(p.now(), to, payload, reach)
	}
}

// Broadcast implements node.MemberHost.
func (p *process) Broadcast(payload []byte, reach route.Reach) {
	p.router.Broadcast(p.now(), payload, reach)
}

// SetPeers implements node.Host.
func (p *process) SetPeers(addresses map[string]string) {
	if p.peers = slices.Sorted(maps.Keys(addresses)); p.router != nil {
		p.router.SetPeers(p.now(), p.peers)
	}
}

// SetNote implements node.MemberHost.
func (p *process) SetNote(note []byte) { p.router.SetNote(p.now(), note) }

// View implements node.MemberHost.
func (p *process) View() *route.View { return p.router.View() }

// RoundTrips implements node.Host.
func (p *process) RoundTrips() (trips []*pb.RoundTrip) {
	if p.router != nil {
		return node.RoundTrips(p.router.View())
	}
	for _, name := range p.peers {
		if member := p.world.Host(name); p.hears(name) {
			trips = append(trips, &pb.RoundTrip{To: name, Duration: int64(p.world.delay(p.host, member) + p.world.delay(member, p.host))})
		}
	}
	return trips
}

// Save implements node.MemberHost.
func (p *process) Save(record *wire.Record) {
	w, disk := p.world, &p.host.Disk
	if disk.pending != nil {
		w.fail("%s began a write under another", p.host.Name)
	}
	disk.pending = record
	disk.Writes++
	if w.onWrite != nil {
		w.onWrite(p.host)
	}
	w.After(disk.Latency/2+w.upTo(disk.Latency), p.finishWrite)
}

func (p *process) finishWrite() {
	w, disk := p.world, &p.host.Disk
	var err error
	switch {
	case p.dead:
		return
	case disk.Stalled:
		w.Seen["write stalled"]++
		w.After(50*time.Millisecond, p.finishWrite)
		return
	case disk.Full:
		w.Seen["write failed"]++
		err = ErrFull
	case disk.pending.Snapshot != nil && disk.joined():
		w.Seen["log truncated"]++
	}
	disk.settle(err == nil || w.chance(disk.Landing))
	w.noteCluster(disk.stored.GetSnapshot().GetMembership().GetCluster())
	p.do(func(now clock.Time) { p.node.Saved(now, err) })
}

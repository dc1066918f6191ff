package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const ms = time.Millisecond

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// world joins a scheduler to a real table and real participants, on fake time.
type world struct {
	testing.TB
	now       clock.Time
	table     *election.Table
	scheduler *Scheduler
	members   []string
	leaving   string
	budget    int // 0 for the default
	nodes     []*node

	touched bool
	wake    clock.Time
	// With lag set, nodes are slow to send, hear and stop, and plans are slow to apply.
	lag      *rand.Rand
	proposed []*pb.Command

	plans  int            // commands that the scheduler has made
	terms  []term         // all that have begun
	acting map[shard]bool // by the nodes' own account
}

type shard struct {
	election string
	number   int
}

type term struct {
	shard
	node  string
	cause pb.Cause
	at    clock.Time
}

// node is one session.
type node struct {
	*election.Participant
	w            *world
	name         string
	id           election.SessionID
	silent, dead bool
	stuck        bool // its work does not stop when told to
	running      map[shard]*election.Term
	stopping     []*election.Term
	unheard      map[string]map[int]bool
}

func newWorld(t testing.TB, members ...string) *world {
	w := &world{TB: t, now: clock.Time(time.Hour), table: election.NewTable(), members: members, acting: map[shard]bool{}}
	w.table.Changed = func(name string, number int) {
		w.scheduler.Touch(name, number)
		w.touched = true
		for _, n := range w.nodes {
			if !n.dead && n.Needs(name) {
				n.miss(name, number)
			}
		}
	}
	w.replaceScheduler()
	return w
}

func (w *world) replaceScheduler() {
	w.scheduler, w.touched, w.proposed = New(1), true, nil
	w.scheduler.budget = cmp.Or(w.budget, defaultBudget)
}

func (w *world) input() Input {
	return Input{
		Now: w.now, Wall: epoch.Add(time.Duration(w.now)), Table: w.table, Members: w.members, Leaving: w.leaving,
		Silent: func(id election.SessionID) bool {
			i, found := slices.BinarySearchFunc(w.nodes, id, func(n *node, id election.SessionID) int { return int(n.id) - int(id) })
			return found && w.nodes[i].silent
		},
	}
}

func (w *world) apply(command *pb.Command) {
	command.Stamp = w.input().Wall.UnixMicro()
	w.table.Apply(w.table.Index+1, command)
}

// open starts a healthy session, which is a member's if the name is.
func (w *world) open(name string, options ...func(*pb.Profile)) *node {
	profile := &pb.Profile{Healthy: true}
	for _, option := range options {
		option(profile)
	}
	w.apply(&pb.Command{Kind: &pb.Command_Open{Open: &pb.Open{Key: w.table.Index + 1, Name: name, Member: slices.Contains(w.members, name), Profile: profile}}})
	n := &node{w: w, name: name, id: election.SessionID(w.table.Index), running: map[shard]*election.Term{}, unheard: map[string]map[int]bool{}}
	n.Participant = election.NewParticipant(listener{n}, profile, 1000*time.Hour, 0)
	n.Open(n.id, profile)
	n.Extend(w.now, clock.Never/2) // the latest deadline that a lease can hold
	w.nodes = append(w.nodes, n)
	return n
}

// start opens a session for each name, which stands for the election "e".
func (w *world) start(shards int, names ...string) (nodes []*node) {
	for _, name := range names {
		nodes = append(nodes, w.open(name).stand("e", shards))
	}
	return nodes
}

func (n *node) stand(name string, shards int) *node { return n.standIn(name, shards, "") }

func (n *node) standIn(name string, shards int, group string) *node {
	n.Stand(n.w.now, name, &pb.Candidacy{Shards: uint32(shards), Group: group})
	return n
}

func (n *node) change(options ...func(*pb.Profile)) {
	profile := proto.CloneOf(n.Profile())
	for _, option := range options {
		option(profile)
	}
	n.Offer(n.w.now, profile)
}

func priority(p int32) func(*pb.Profile) { return func(profile *pb.Profile) { profile.Priority = p } }
func healthy(h bool) func(*pb.Profile)   { return func(profile *pb.Profile) { profile.Healthy = h } }
func measuring(m bool) func(*pb.Profile) { return func(profile *pb.Profile) { profile.Measuring = m } }
func sticky(profile *pb.Profile)         { profile.Sticky = true }

func nearDB(rtt time.Duration) func(*pb.Profile) {
	return func(profile *pb.Profile) {
		profile.Targets = []*pb.RoundTrip{{To: "db:5432", Duration: int64(rtt), Weight: 1}}
	}
}

// kill stops a node without a word. The table learns of it from end.
func (n *node) kill() *node {
	n.dead, n.silent = true, true
	for key := range n.running {
		delete(n.w.acting, key)
	}
	return n
}

func (n *node) revoke() { n.w.apply(&pb.Command{Kind: &pb.Command_Revoke{Revoke: uint64(n.id)}}) }

func (n *node) end() {
	n.w.apply(&pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(n.id), Reason: &pb.Reason{Cause: pb.Cause_FAILOVER}}}})
}

func (n *node) crash() { n.kill().end() }

func (n *node) finish(t *election.Term, failure error) {
	if key := (shard{t.Election, t.Shard}); n.running[key] == t {
		delete(n.running, key)
		delete(n.w.acting, key)
		n.Finish(n.w.now, t, failure)
	}
}

func (n *node) fail() { n.finish(n.running[shard{"e", 0}], errors.New("no such table")) }

func (n *node) miss(name string, number int) {
	if n.unheard[name] == nil {
		n.unheard[name] = map[int]bool{}
	}
	n.unheard[name][number] = true
}

type listener struct{ *node }

func (l listener) Begin(t *election.Term) {
	key := shard{t.Election, t.Shard}
	if l.w.acting[key] {
		l.w.Fatalf("%s begins %v, which another node holds", l.name, key)
	}
	l.w.acting[key], l.running[key] = true, t
	l.w.terms = append(l.w.terms, term{key, l.name, l.Participant.Leader(t.Election, t.Shard).Cause, l.w.now})
}

func (l listener) Stop(t *election.Term, _ *pb.Reason) { l.stopping = append(l.stopping, t) }
func (l listener) Renewed(*election.Lease)             {}
func (l listener) Cut(t *election.Term)                { l.w.Fatalf("%s's term %d was cut", l.name, t.Token) }
func (l listener) Leader(string, int, election.Leader) {}
func (l listener) Refused(_ string, err error)         { l.w.Fatal(err) }
func (l listener) Failed(err error)                    { l.w.Fatal(err) }

func (w *world) lags() bool { return w.lag != nil && w.lag.IntN(3) > 0 }

// step lets a node catch up, and reports whether it had anything to do.
func (n *node) step() bool {
	w := n.w
	if n.dead || n.silent || len(n.unheard) == 0 && n.Outbox.Empty() && (len(n.stopping) == 0 || n.stuck) {
		return false
	}
	for len(n.stopping) > 0 && !n.stuck && !w.lags() {
		t := n.stopping[0]
		n.stopping = n.stopping[1:]
		n.finish(t, nil)
	}
	if !n.Outbox.Empty() && !w.lags() {
		batch := n.Outbox.Batch(n.id, 1<<20)
		w.apply(&pb.Command{Kind: &pb.Command_Batch{Batch: batch}})
		through, outcomes := w.table.Answer(batch, 1<<20)
		n.Outbox.Ack(w.now, through, outcomes)
	}
	for _, name := range slices.Sorted(maps.Keys(n.unheard)) {
		if !w.lags() {
			n.Observe(w.now, w.table.View(name, slices.DeleteFunc(slices.Sorted(maps.Keys(n.unheard[name])), func(i int) bool { return i < 0 })))
			delete(n.unheard, name)
		}
	}
	return true
}

func (w *world) plan() bool {
	if len(w.proposed) == 0 {
		if !w.touched && w.wake > w.now {
			return false
		}
		w.touched = false
		w.proposed, w.wake = w.scheduler.Plan(w.input())
		w.plans += len(w.proposed)
	}
	for len(w.proposed) > 0 && !w.lags() {
		if size := proto.Size(w.proposed[0]); size > 16<<10 {
			w.Fatalf("a command of %d bytes", size)
		}
		w.apply(w.proposed[0])
		w.proposed = w.proposed[1:]
	}
	return true
}

// run lets time pass. Without lag, everything that follows from a change happens in the same instant.
func (w *world) run(d time.Duration) {
	w.Helper()
	for end, steps := w.now.Add(d), 0; ; steps++ {
		busy := false
		for _, n := range w.nodes {
			busy = n.step() || busy
		}
		switch busy = w.plan() || busy; {
		case steps > 100_000:
			w.Fatalf("the scheduler does not come to rest: %s", w.queue("e", 0))
		case busy && w.lag == nil:
		case w.now == end:
			return
		case busy:
			w.now = min(w.now.Add(ms), end)
		default:
			w.now, steps = min(w.wake, end), 0
		}
	}
}

func (w *world) pin(node string, number int) {
	w.apply(&pb.Command{Kind: &pb.Command_Pin{Pin: &pb.Pin{Election: "e", Shard: int32(number), Node: node}}})
}

func (w *world) drain(node string, drained bool) {
	w.apply(&pb.Command{Kind: &pb.Command_Drain{Drain: &pb.Drain{Node: node, Drained: drained}}})
}

// queue spells a queue as its sessions' names, with a ! on each claim that has been asked to go.
func (w *world) queue(name string, number int) string {
	var names []string
	if e := w.table.Elections[name]; e != nil {
		for _, claim := range e.Shards[number].Queue {
			names = append(names, w.table.Sessions[claim.Session].Name+map[bool]string{true: "!"}[claim.Asked])
		}
	}
	return strings.Join(names, " ")
}

func (w *world) wantQueue(want string) {
	w.Helper()
	if got := w.queue("e", 0); got != want {
		w.Fatalf("the queue is %q, want %q", got, want)
	}
}

// wantTerms checks the terms that have begun since it was last called, each spelled as NODE/CAUSE.
func (w *world) wantTerms(want string) {
	w.Helper()
	var got []string
	for _, t := range w.terms {
		got = append(got, fmt.Sprintf("%s/%v", t.node, t.cause))
	}
	if w.terms = nil; strings.Join(got, " ") != want {
		w.Fatalf("the terms are %q, want %q", got, want)
	}
}

// holdings counts the running terms of each live node, in the order that they were opened.
func (w *world) holdings() (counts []int) {
	for _, n := range w.nodes {
		if !n.dead {
			counts = append(counts, len(n.running))
		}
	}
	return counts
}

func (w *world) wantHoldings(want ...int) {
	w.Helper()
	if got := w.holdings(); !slices.Equal(got, want) {
		w.Fatalf("the nodes hold %v, want %v", got, want)
	}
}

// wantEven checks that the live nodes hold all of total shards, to within one of each other.
func (w *world) wantEven(total int) {
	w.Helper()
	if counts := w.holdings(); slices.Max(counts)-slices.Min(counts) > 1 || len(w.acting) != total {
		w.Fatalf("the nodes hold %v, want %d evenly", counts, total)
	}
}

func (w *world) wantBegun(want int) {
	w.Helper()
	got := len(w.terms)
	if w.terms = nil; got != want {
		w.Fatalf("%d terms began, want %d", got, want)
	}
}

// wantRest checks that the scheduler has nothing to do, now or later.
func (w *world) wantRest() {
	w.Helper()
	if commands, wake := w.scheduler.Plan(w.input()); len(commands) > 0 || wake != clock.Never {
		w.Fatalf("the scheduler still plans %v, and wakes in %v", commands, wake.Sub(w.now))
	}
}

// regions holds round trips in ms. Borda ranks c, b, d, a, e, and b's mean is within 10% of c's.
var regions = map[string]map[string]int64{
	"a": {"b": 60, "c": 80, "d": 140, "e": 220},
	"b": {"a": 60, "c": 20, "d": 85, "e": 160},
	"c": {"a": 80, "b": 20, "d": 65, "e": 140},
	"d": {"a": 140, "b": 85, "c": 65, "e": 90},
	"e": {"a": 220, "b": 160, "c": 140, "d": 90},
}

func inRegion(name string) func(*pb.Profile) {
	return func(profile *pb.Profile) {
		profile.Members = nil
		for _, to := range slices.Sorted(maps.Keys(regions[name])) {
			profile.Members = append(profile.Members, &pb.RoundTrip{To: to, Duration: regions[name][to] * int64(ms)})
		}
	}
}

// newWAN starts a member in each region, and lets them elect.
func newWAN(t testing.TB, options ...func(*pb.Profile)) (*world, map[string]*node) {
	w, nodes := newWorld(t, "a", "b", "c", "d", "e"), map[string]*node{}
	for _, name := range w.members {
		nodes[name] = w.open(name, append(options, inRegion(name))...).stand("e", 1)
	}
	w.run(time.Minute)
	return w, nodes
}

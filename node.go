package caucus

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/inject"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/internal/logqueue"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/vote"
)

// ErrClosed is what Lead returns when the node is closed.
var ErrClosed = errors.New("the node is closed")

// Node is one member or client of a cluster. A member votes from Start until Close. Either kind is a
// candidate in an election while Lead runs for it. Its methods are safe for concurrent use.
type Node struct {
	config Config
	clock  clock.Source
	guard  proof.Guard  // nil if the process has none
	logger *slog.Logger // it never blocks, and never runs a user's code

	backend  election.Backend
	hasTable bool       // the node is a member of the built-in engine
	endpoint endpoint   // nil with neither peers nor addresses to join
	mesh     *mesh.Mesh // the endpoint, if the node has peers
	timing   *pb.Timing // as in its profile; it never changes
	rivals   *rivals
	declared peerClients // only on an engine

	ctx        context.Context // ends when Close begins, or the node fails for good
	cancel     context.CancelCauseFunc
	afterClose context.Context // ends when Close has nothing more to tell watchers
	background sync.WaitGroup
	close      func() error

	elections sync.Map // name to *electionState; changed under mu, and read without it
	changes   changeCounts
	// resignedIn is the context of the last call of Lead whose work returned of its own accord.
	resignedIn atomic.Pointer[context.Context]

	// mu keeps requests to the backend in order. The listener never takes it.
	mu      sync.Mutex
	profile *pb.Profile
	polled  map[string]*electionState
	leading int           // how many calls of Lead are running
	idle    chan struct{} // if Close waits for them, closed when none is left
	closed  bool
}

// Start joins the cluster and returns at once, without waiting for peers or a leader. The context
// bounds only the start; the node runs until Close.
func Start(ctx context.Context, config Config) (*Node, error) {
	config, err := config.complete()
	if err != nil {
		err = mesh.BadConfig(err)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		if config.Conn != nil {
			config.Conn.Close()
		}
		return nil, err
	}
	parts := inject.From(ctx)
	logger, flushLog := config.Logger, func() {}
	if !parts.DirectLog {
		logger, flushLog = logqueue.New(config.Logger)
	}
	n := &Node{
		config: config, clock: parts.Clock, guard: parts.Guard, logger: logger,
		profile: config.profile(), polled: map[string]*electionState{},
	}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	afterClose, endWatches := context.WithCancel(context.Background())
	n.afterClose = afterClose
	n.close = onlyOnce(func() error {
		defer flushLog()
		defer endWatches()
		return n.shutDown()
	})
	if err := n.wire(ctx, parts); err != nil {
		n.cancel(err)
		flushLog()
		return nil, err
	}
	parts.Started(inject.Controls{EndTerm: n.endTerm})
	n.background.Go(n.keepHouse)
	if config.Health != nil {
		n.background.Go(n.watchHealth)
	}
	n.startMeasuring()
	return n, nil
}

// Name returns the node's name.
func (n *Node) Name() string { return n.config.Name }

// Advertise returns the node's Config.Advertise.
func (n *Node) Advertise() string { return n.config.Advertise }

// Done returns a channel that is closed once the node can lead no more: it is closing, or it has
// failed for good, as when its cluster was replaced. It must still be closed.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns nil until Done is closed, and then [ErrClosed] or the cause of the failure.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// SetRule changes this node's Config.Rule. The leader's rule is the one in force.
func (n *Node) SetRule(rule vote.Rule) error {
	if err := checkRule(rule); err != nil {
		return err
	}
	n.offer(func(p *pb.Profile) { p.Rule = uint32(rule) })
	return nil
}

// Close leaves the cluster. It ends the node's terms, waits for their work for at most the grace, and
// hands over. If the node has no work left because it returned of its own accord, Close instead does what
// [Node.Linger] does, for at most the grace, and only while the context of that call of Lead lasts.
func (n *Node) Close() error { return n.close() }

// onlyOnce is like [sync.OnceValue], but later callers wait on a channel. Under testing/synctest, a wait for
// a mutex would stop the fake time that the first caller needs to finish.
func onlyOnce(do func() error) func() error {
	var (
		begun atomic.Bool
		err   error
	)
	done := make(chan struct{})
	return func() error {
		if !begun.Swap(true) {
			err = do()
			close(done)
		}
		<-done
		return err
	}
}

func (n *Node) shutDown() error {
	grace, cancel := context.WithTimeout(context.Background(), n.config.Grace)
	defer cancel()
	n.mu.Lock()
	workDone := n.Err() == nil && n.leading == 0
	n.cancel(ErrClosed)
	n.mu.Unlock()
	select {
	case <-n.noneLeading():
	case <-grace.Done():
	}
	if resignedIn := n.resignedIn.Load(); resignedIn != nil && workDone {
		defer context.AfterFunc(*resignedIn, cancel)()
		n.linger(grace)
	}
	n.background.Wait()
	err := errors.Join(n.backend.Close(), n.closeEndpoint())
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, state := range n.elections.Range {
		state.(*electionState).forgetOwners()
	}
	return err
}

func (n *Node) noneLeading() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	idle := make(chan struct{})
	if n.leading == 0 {
		close(idle)
	} else {
		n.idle = idle
	}
	return idle
}

func (n *Node) offer(change func(*pb.Profile)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.profile = proto.CloneOf(n.profile) // the backend keeps the last one
	change(n.profile)
	n.backend.Offer(n.profile)
}

// keepHouse does the node's slow chores until it can lead no more.
func (n *Node) keepHouse() {
	second, sweep := time.NewTicker(time.Second), time.NewTicker(followTime)
	defer second.Stop()
	defer sweep.Stop()
	waits := waitLog{logger: n.logger, ordinaryUntil: time.Now().Add(ordinaryStart)}
	for {
		select {
		case <-sweep.C:
			n.sweep()
		case <-second.C:
			waits.observe(time.Now(), n.waitingFor())
		case <-n.ctx.Done():
			return
		}
	}
}

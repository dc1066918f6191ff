package caucus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh"
)

var errWorkExited = errors.New("the work panicked, or ended its goroutine")

// candidacy is one call of Lead.
type candidacy struct {
	node     *Node
	election string
	work     func(context.Context, *Term) error

	// ctx is the parent of the terms' contexts. Being the standard library's own type, it lets the
	// listener derive them without running a user's code.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// result is what Lead returns, if anything but its context ended it.
	result   atomic.Pointer[error]
	resigned atomic.Bool // the work returned of its own accord
	// withdraw returns only once the backend will begin no more terms.
	withdraw func()

	terms []atomic.Pointer[Term] // by shard
	held  atomic.Int32           // how many of those are set
	// won passes a single shard's term to the caller's goroutine. The backend begins no term until the
	// shard's last is finished, so it has room.
	won    chan *Term
	shards sync.WaitGroup // the goroutines that serve several
}

func (n *Node) lead(ctx context.Context, name, group string, shards int, work func(context.Context, *Term) error) error {
	if err := checkCandidacy(name, group, shards); err != nil {
		return err
	}
	if work == nil { // A standby would otherwise panic only at a failover.
		return mesh.BadConfig(fmt.Errorf("election %s: the work is nil", name))
	}
	c := &candidacy{node: n, election: name, work: work, terms: make([]atomic.Pointer[Term], shards), won: make(chan *Term, 1)}
	c.withdraw = sync.OnceFunc(func() { n.backend.Withdraw(name) })
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	defer c.cancel(nil)
	state, err := n.enter(c)
	if err != nil {
		return err
	}
	defer n.leave(state)
	defer context.AfterFunc(n.ctx, func() { c.end(n.Err()) })()

	select {
	case <-n.rivals.cleared:
	case <-c.ctx.Done():
	}
	if c.ctx.Err() == nil && n.Err() == nil {
		c.run(&pb.Candidacy{Shards: uint32(shards), Group: group})
	}
	if c.resigned.Load() {
		n.resignedIn.Store(&ctx)
	}
	if result := c.result.Load(); result != nil {
		return *result
	}
	return cmp.Or(ctx.Err(), n.Err())
}

func checkCandidacy(name, group string, shards int) error {
	if err := election.CheckName(group); group != "" && err != nil {
		return mesh.BadConfig(fmt.Errorf("the group's %w", err))
	}
	return CheckElection(name, shards)
}

// run stands until the candidacy ends, and returns once every term is finished.
func (c *candidacy) run(wish *pb.Candidacy) {
	c.node.backend.Stand(c.election, wish)
	// The grace starts with the withdrawal, which therefore cannot wait for the work.
	defer context.AfterFunc(c.ctx, c.withdraw)()
	defer func() {
		c.withdraw()
		c.shards.Wait()
		select {
		case term := <-c.won: // it was won just as the node withdrew
			c.finish(term, nil)
		default:
		}
	}()
	for {
		select {
		case term := <-c.won:
			c.serve(term)
		case <-c.ctx.Done():
			return
		}
	}
}

// end makes Lead return result, unless it is returning already.
func (c *candidacy) end(result error) {
	if c.ctx.Err() == nil && c.result.CompareAndSwap(nil, &result) {
		c.cancel(result)
	}
}

// begin is called by the listener.
func (c *candidacy) begin(claim *election.Term) {
	term := &Term{node: c.node, claim: claim, lease: sharedLeaseOf(claim.Lease, c.node.clock), unanswered: make(chan struct{}, maxUnanswered)}
	term.ctx.term, claim.Handle = term, term
	term.ctx.Context, term.end = context.WithCancelCause(c.ctx) //nolint:fatcontext // each term has its own child of the candidacy's context
	term.lease.add(term)
	c.terms[claim.Shard].Store(term)
	c.held.Add(1)
	if len(c.terms) == 1 {
		c.won <- term
	} else {
		c.shards.Go(func() { c.serve(term) })
	}
}

// serve runs the work for one term.
func (c *candidacy) serve(term *Term) {
	if term.ctx.Err() != nil {
		c.finish(term, nil)
		return
	}
	err := errWorkExited
	defer func() { c.finish(term, c.judge(term, err)) }()
	err = c.work(&term.ctx, term)
}

// judge decides what follows from the work's result, and returns it if it counts as the work's failure.
func (c *candidacy) judge(term *Term, err error) (failure error) {
	told := term.ctx.Err()
	switch {
	case errors.Is(err, ErrTermEnded):
	case told == nil:
		c.resigned.Store(true)
		c.end(err)
		return err
	case err != nil && !errors.Is(err, told) && !errors.Is(err, context.Cause(&term.ctx)):
		c.node.logger.Warn("the work returned an error after it was told to stop",
			"election", c.election, "shard", term.Shard(), "token", term.Token(), "cause", err)
	}
	return nil
}

func (c *candidacy) finish(term *Term, failure error) {
	if c.ctx.Err() != nil {
		c.withdraw() // before the release, so that the lead is not handed back here
	}
	c.terms[term.Shard()].Store(nil)
	c.held.Add(-1)
	if failure != nil {
		failure = errors.New(failure.Error()) // Error is a user's code, which the backend must not run
	}
	term.finish(failure)
}

func (n *Node) term(name string, shard int) *Term {
	c := n.candidacy(name)
	if c == nil || shard < 0 || shard >= len(c.terms) {
		return nil
	}
	if term := c.terms[shard].Load(); term != nil && term.ctx.Err() == nil {
		return term
	}
	return nil
}

// endTerm is for tests, which reach it through package caucustest.
func (n *Node) endTerm(name string, shard int) bool {
	term := n.term(name, shard)
	if term != nil {
		term.end(fmt.Errorf("%w: a test ended it", ErrTermEnded))
	}
	return term != nil
}

package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

const (
	// stepLimit is far more than any step needs, even on a busy machine.
	stepLimit = 20 * time.Second
	// watchTime spans several leases, so a leader that outlasts it has renewed through the fault.
	watchTime = 2 * time.Second
	// pause lets the nodes settle between faults, and a reader keep up.
	pause        = 700 * time.Millisecond
	pollInterval = 10 * time.Millisecond
)

// Result is what the tour measured.
type Result struct {
	Election   Election `json:"election"`
	Steps      []Step   `json:"steps"`
	Terms      int      `json:"terms"`
	Overlap    float64  `json:"overlap_ms"`
	TokensRise bool     `json:"tokens_rise"`
}

// Election is the first vote, as its winner counted it.
type Election struct {
	Leader  string              `json:"leader"`
	MeanRTT caucus.Millis       `json:"mean_rtt_ms"`
	Random  caucus.Millis       `json:"random_mean_rtt_ms"` // what a uniform draw gives on average
	Nodes   []caucus.NodeStatus `json:"nodes"`
	Links   []caucus.LinkStatus `json:"links"`
}

// Step is one thing done to the cluster, and what came of it.
type Step struct {
	Name     string   `json:"name"`
	Until    string   `json:"until"` // what Took is the time to
	Took     float64  `json:"took_ms"`
	Leader   string   `json:"leader"`
	Token    uint64   `json:"token"`
	NewTerms int      `json:"new_terms"`
	Overlap  float64  `json:"overlap_ms"`
	Owners   []string `json:"owners,omitempty"` // by shard, once there are shards
}

// Check fails if the tour saw a promise broken.
func (r Result) Check() error {
	if r.Overlap > 0 || !r.TokensRise {
		return errors.New("terms overlapped or a token did not rise; this is a fault in Caucus, so please report it with this output")
	}
	return nil
}

type tour struct {
	*Cluster
	story  story
	result Result
	killed string
	// counted is how many of the recorded terms earlier steps have accounted for.
	counted int
}

// Tour takes a new cluster through an election and some faults, and tells the story to w as it goes.
func (c *Cluster) Tour(ctx context.Context, w io.Writer) (Result, error) {
	t := &tour{Cluster: c, story: story{w: w}}
	t.story.open()
	for _, step := range []func(context.Context) error{
		t.elect, t.crashLeader, t.restart, t.cutMost, t.cutAll, t.heal, t.spread, t.crashOwner, t.restartOwner,
	} {
		if err := t.run(ctx, step); err != nil {
			return Result{}, err
		}
	}
	terms := c.terms.read()
	t.result.Terms, t.result.Overlap, t.result.TokensRise = len(terms), clock.Milliseconds(terms.overlap(0)), terms.tokensRise()
	t.story.close(t.result)
	return t.result, t.story.err
}

func (t *tour) run(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepLimit)
	defer cancel()
	if len(t.result.Steps) > 0 {
		if !clock.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	err := step(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("step %d did not end within %v; if this machine is overloaded, try again later. %s",
			len(t.result.Steps)+1, stepLimit, view{t.Cluster}.Status().Why)
	}
	return errors.Join(err, t.story.err)
}

func (t *tour) elect(ctx context.Context) error {
	t.story.step("Elect a leader")
	status, err := t.await(ctx, whole)
	if err != nil {
		return err
	}
	took := t.terms.read()[0].Since.Sub(t.terms.opened)
	election := Election{Leader: status.Leader, Nodes: status.Nodes, Links: status.Links}
	for _, node := range status.Nodes {
		election.Random += node.MeanRTT / caucus.Millis(len(status.Nodes))
		if node.Name == status.Leader {
			election.MeanRTT = node.MeanRTT
		}
	}
	t.result.Election = election
	t.story.election(election, took)
	t.record("start five nodes", "first leader", took, status)
	return nil
}

func (t *tour) crashLeader(ctx context.Context) error {
	before, err := t.await(ctx, whole)
	if err != nil {
		return err
	}
	t.killed = before.Leader
	t.story.step("Crash the leader, " + t.killed)
	t.story.say("Its guard sees the process die, and sends the others proof of that.")
	return t.failOver(ctx, "crash the leader", before, func() { t.kill(t.killed, crashed) })
}

func (t *tour) restart(ctx context.Context) error {
	t.story.step("Restart " + t.killed + " from its disk")
	return t.mend(ctx, "restart it", func() error { return t.revive(ctx, t.killed) })
}

func (t *tour) cutMost(ctx context.Context) error {
	before, err := t.await(ctx, whole)
	if err != nil {
		return err
	}
	leader, relay := before.Leader, before.Succession[0]
	t.story.step(fmt.Sprintf("Cut %s off from all but %s", leader, relay))
	began, severed := time.Now(), othersThan(leader, relay)
	for _, peer := range severed {
		t.setCut(leader, peer, true)
	}
	if _, err := t.await(ctx, func(s caucus.Status) bool { return countLinks(s, caucus.LinkRelayed) == len(severed) }); err != nil {
		return err
	}
	took := time.Since(began)
	if !clock.Sleep(ctx, watchTime) {
		return ctx.Err()
	}
	after, err := t.await(ctx, func(caucus.Status) bool { return true })
	if err != nil {
		return err
	}
	t.story.relayed(before, after, relay, time.Since(began))
	t.record("cut 3 of 4 links", "all rerouted", took, after)
	return nil
}

func (t *tour) cutAll(ctx context.Context) error {
	before, err := t.await(ctx, func(s caucus.Status) bool { return len(s.Succession) > 0 })
	if err != nil {
		return err
	}
	t.story.step(fmt.Sprintf("Cut %s off altogether, and leave it running", before.Leader))
	t.story.say("Silence proves nothing, so this time the others must wait out its lease.")
	return t.failOver(ctx, "cut the last link", before, func() {
		for _, peer := range othersThan(before.Leader) {
			t.setCut(before.Leader, peer, true)
		}
	})
}

func (t *tour) heal(ctx context.Context) error {
	t.story.step("Heal every link")
	return t.mend(ctx, "heal every link", func() error {
		for _, cut := range t.faults().Cut {
			t.setCut(cut[0], cut[1], false)
		}
		return nil
	})
}

// failOver times a fault from the instant it strikes to the instant another node's work begins.
func (t *tour) failOver(ctx context.Context, name string, before caucus.Status, strike func()) error {
	began := time.Now()
	strike()
	after, err := t.await(ctx, func(s caucus.Status) bool { return s.Leader != before.Leader })
	if err != nil {
		return err
	}
	terms := t.terms.read().of(caucus.DefaultElection, 0)
	next := slices.IndexFunc(terms, func(t term) bool { return t.Token == after.Token })
	took := terms[next].Since.Sub(began)
	t.story.failover(before, after, took, terms[next].Since.Sub(terms[next-1].claimed))
	t.record(name, "new leader", took, after)
	return nil
}

// mend times a repair, of a fault that the leader has noticed, until the cluster is whole.
func (t *tour) mend(ctx context.Context, name string, repair func() error) error {
	before, err := t.await(ctx, func(s caucus.Status) bool { return !whole(s) })
	if err != nil {
		return err
	}
	began := time.Now()
	if err := repair(); err != nil {
		return err
	}
	after, err := t.await(ctx, whole)
	if err != nil {
		return err
	}
	took := time.Since(began)
	t.story.mended(after, took, after.Token == before.Token)
	t.record(name, "all five back", took, after)
	return nil
}

func (t *tour) record(name, until string, took time.Duration, after caucus.Status) {
	terms := t.terms.read()
	t.result.Steps = append(t.result.Steps, Step{
		Name: name, Until: until, Took: clock.Milliseconds(took), Leader: after.Leader, Token: after.Token,
		NewTerms: len(terms) - t.counted, Overlap: clock.Milliseconds(terms.overlap(t.counted)),
	})
	t.counted = len(terms)
}

// await returns the first status of a working leader that meets the condition.
func (t *tour) await(ctx context.Context, condition func(caucus.Status) bool) (caucus.Status, error) {
	for {
		if current := t.terms.read().leader(); current.Leader != "" {
			if status := t.member(current.Leader).node.Status(); status.Token == current.Token && condition(status) {
				return status, nil
			}
		}
		if !clock.Sleep(ctx, pollInterval) {
			return caucus.Status{}, ctx.Err()
		}
	}
}

// whole holds when every node stands and every link works.
func whole(s caucus.Status) bool {
	return s.Ready && len(s.Succession) == len(s.Nodes)-1 && countLinks(s, caucus.LinkDirect) == len(s.Links)
}

func countLinks(s caucus.Status, state caucus.LinkState) (count int) {
	for _, link := range s.Links {
		if link.State == state {
			count++
		}
	}
	return count
}

func othersThan(names ...string) []string {
	return slices.DeleteFunc(regions(), func(name string) bool { return slices.Contains(names, name) })
}

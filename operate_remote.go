package caucus

import (
	"bytes"
	"cmp"
	"compress/flate"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
)

const (
	// awaitBetter is how long to wait for the leader of the log, once another member has answered.
	awaitBetter = 500 * time.Millisecond
	// An answer describes every link, so the members of a large cluster are asked a few at a time,
	// until one that is up to date has answered.
	askedAtOnce  = 7
	askMoreAfter = 300 * time.Millisecond
	// orderTime is how long a member works on an order before it answers that it is not done.
	orderTime = time.Second
	// repeatAfter is the pause before a member that has not done an order is given it again.
	// Each try is a handshake, so a large cluster gets a longer one.
	repeatAfter     = 100 * time.Millisecond
	repeatPerMember = 10 * time.Millisecond

	maxReply = 64 << 20 // bytes, once inflated
)

// request and reply are what a Client and a member say to each other. A request with neither an
// order nor History asks for the status.
type request struct {
	Order    *election.Order `json:"order,omitempty"`
	History  bool            `json:"history,omitempty"`
	Election string          `json:"election,omitempty"`
}

type reply struct {
	Status    *Status   `json:"status,omitempty"`
	History   *History  `json:"history,omitempty"`
	Freshness freshness `json:"freshness,omitempty"`
	Done      bool      `json:"done,omitempty"`
	Refusal   string    `json:"refusal,omitempty"`
}

// freshness ranks members' answers. Only the newest is sure to show the effect of an order just done.
type freshness int

const (
	stale   freshness = iota
	current           // the member is in touch with a majority, and has caught up
	newest            // it also leads the log, or reads an engine's server
)

func freshnessOf(s election.Snapshot) freshness {
	switch {
	case !s.Connected || !s.CaughtUp:
		return stale
	case s.LeadsLog || len(s.Members) == 0:
		return newest
	}
	return current
}

// caller operates a cluster by calling its members.
type caller struct {
	peers     map[string]string
	addresses []string
	send      func(ctx context.Context, address string, request []byte) ([]byte, error)
}

func newCaller(peers map[string]string, others []string, send func(context.Context, string, []byte) ([]byte, error)) caller {
	addresses := slices.AppendSeq(slices.Clone(others), maps.Values(peers))
	slices.Sort(addresses)
	return caller{peers, slices.Compact(addresses), send}
}

func (c caller) status(ctx context.Context, name string) (Status, error) {
	answer, err := c.ask(ctx, request{Election: name})
	if err != nil {
		return Status{}, err
	}
	return *answer.Status, nil
}

func (c caller) history(ctx context.Context, name string) (History, error) {
	answer, err := c.ask(ctx, request{History: true, Election: name})
	if err != nil {
		return History{}, err
	}
	return *answer.History, nil
}

func (caller) close() {}

// ask calls the members, and returns the freshest answer.
func (c caller) ask(ctx context.Context, question request) (reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		mu       sync.Mutex
		best     *reply
		failures = make([]error, len(c.addresses))
		calls    sync.WaitGroup
	)
	wanted := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return best == nil || best.Freshness == stale
	}
	for turn, i := range rand.Perm(len(c.addresses)) {
		calls.Go(func() {
			if wave := turn / askedAtOnce; wave > 0 && (!clock.Sleep(ctx, time.Duration(wave)*askMoreAfter) || !wanted()) {
				failures[i] = context.Cause(ctx)
				return
			}
			answer, err := c.call(ctx, c.addresses[i], question)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case question.History && answer.History == nil || !question.History && answer.Status == nil:
				failures[i] = cmp.Or(err, errors.New(answer.Refusal))
			case answer.Freshness == newest:
				best = &answer
				cancel()
			case best == nil:
				best = &answer
				time.AfterFunc(awaitBetter, cancel)
			case answer.Freshness > best.Freshness:
				best = &answer
			}
		})
	}
	calls.Wait()
	if best == nil {
		return reply{}, fmt.Errorf("no member answered; %s%w", c.label(c.addresses[0]), failures[0])
	}
	return *best, nil
}

// label names the member at an address, for a message that already gives the address.
func (c caller) label(address string) string {
	for name, listed := range c.peers {
		if listed == address {
			return name + ": "
		}
	}
	return ""
}

// order repeats an order to every member, since the lead of the log may move meanwhile, until one has
// done it or refused.
func (c caller) order(ctx context.Context, order election.Order) error {
	status, err := c.status(ctx, order.Election)
	if err != nil {
		return err
	}
	members := map[string]string{}
	for _, node := range status.Nodes {
		if !node.Client && node.Address != "" {
			members[node.Name] = cmp.Or(c.peers[node.Name], node.Address)
		}
	}
	if _, known := members[order.Node]; !known && order.Verb == election.RemoveMember {
		return fmt.Errorf("%q is not a member; the members are %s", order.Node, strings.Join(slices.Sorted(maps.Keys(members)), ", "))
	}
	addresses := newCaller(members, c.addresses, nil).addresses
	polling, stop := context.WithCancel(ctx)
	defer stop()
	outcomes := make(chan reply, len(addresses))
	var calls sync.WaitGroup
	for _, address := range addresses {
		calls.Go(func() {
			for ; polling.Err() == nil; clock.Sleep(polling, max(repeatAfter, time.Duration(len(addresses))*repeatPerMember)) {
				// A member that is down now may lead the log next, so its failure ends nothing.
				if answer, _ := c.call(polling, address, request{Order: &order}); answer.Done || answer.Refusal != "" {
					outcomes <- answer
					stop()
				}
			}
		})
	}
	calls.Wait()
	if len(outcomes) == 0 {
		return unconfirmed(ctx, status)
	}
	if outcome := <-outcomes; !outcome.Done {
		return errors.New(outcome.Refusal)
	}
	return nil
}

func (c caller) call(ctx context.Context, address string, asked request) (reply, error) {
	encoded, err := json.Marshal(asked)
	if err != nil {
		return reply{}, err
	}
	if encoded, err = c.send(ctx, address, encoded); err != nil {
		return reply{}, err
	}
	var answer reply
	if err := json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(encoded)), maxReply)).Decode(&answer); err != nil {
		return reply{}, fmt.Errorf("read the answer of %s: %w", address, err)
	}
	return answer, nil
}

// deflaters are kept because each is over a megabyte.
var deflaters = sync.Pool{New: func() any {
	deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // it fails only for a level that does not exist
	return deflater
}}

// serveCall is a member's side of a call. The reply is deflated, so that the largest fits one call.
func (n *Node) serveCall(ctx context.Context, encoded []byte) []byte {
	var (
		asked  request
		answer reply
		out    bytes.Buffer
	)
	if err := json.Unmarshal(encoded, &asked); err != nil {
		answer.Refusal = err.Error()
	} else {
		answer = n.answer(ctx, asked)
	}
	deflater := deflaters.Get().(*flate.Writer)
	defer deflaters.Put(deflater)
	deflater.Reset(&out)
	if err := errors.Join(json.NewEncoder(deflater).Encode(answer), deflater.Close()); err != nil {
		n.logger.Error("cannot answer a call", "cause", err)
	}
	return out.Bytes()
}

func (n *Node) answer(ctx context.Context, asked request) (answer reply) {
	n.backend.Inspect(func(s election.Snapshot) { answer.Freshness = freshnessOf(s) })
	switch {
	case asked.Order != nil:
		ctx, cancel := context.WithTimeout(ctx, orderTime)
		defer cancel()
		var err error
		for answer.Done, err = n.backend.Do(*asked.Order); !answer.Done && err == nil && clock.Sleep(ctx, orderPeriod); {
			answer.Done, err = n.backend.Do(*asked.Order)
		}
		if err != nil && !errors.Is(err, election.ErrNotLeader) {
			answer.Refusal = err.Error()
		}
	case asked.History:
		if history, known := historyOf(n.backend, asked.Election); known {
			answer.History = &history
		} else {
			answer.Refusal = n.config.Name + " has not joined its cluster yet"
		}
	default:
		answer.Status = new(n.ownStatus(asked.Election))
	}
	return answer
}

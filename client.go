package caucus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh"
	"github.com/caucus/caucus/internal/tenure"
)

const (
	// awaitLeader is how long to wait for the leader's own account once another member has given one.
	awaitLeader = 500 * time.Millisecond
	repeatAfter = 50 * time.Millisecond
)

// Client inspects and commands a running cluster from outside. It need not be a member.
// Its commands wait for a leader, and for their own effect, for as long as their context allows.
type Client struct {
	Peers   map[string]string // name to host:port; one that is up is enough
	Secrets []string
	Cluster string // the default is "caucus"
}

// request and reply are what a client and a node say to each other.
type request struct {
	Command *tenure.Command `json:"command,omitempty"` // or else it asks for the status
}

type reply struct {
	Status  *Status `json:"status,omitempty"`
	Done    bool    `json:"done,omitempty"`
	Refusal string  `json:"refusal,omitempty"`
}

// Status returns the leader's account of the cluster, or failing that another member's.
func (c Client) Status(ctx context.Context) (Status, error) {
	if len(c.Peers) == 0 {
		return Status{}, errors.New("no peers are listed; name at least one member")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		mu       sync.Mutex
		best     *Status
		failures = map[string]error{}
		patience *time.Timer
	)
	eachPeer(c.Peers, func(name, address string) {
		answer, err := c.call(ctx, address, request{})
		mu.Lock()
		defer mu.Unlock()
		switch status := answer.Status; {
		case status == nil:
			failures[name] = cmp.Or(err, errors.New(answer.Refusal))
		case status.Leader == status.Node && (best == nil || status.Token >= best.Token):
			best = status
			cancel()
		case best == nil:
			best, patience = status, time.AfterFunc(awaitLeader, cancel)
		case status.Token > best.Token:
			best = status
		}
	})
	if patience != nil {
		patience.Stop()
	}
	if best == nil {
		name := slices.Min(slices.Collect(maps.Keys(failures)))
		return Status{}, fmt.Errorf("no member answered; %s: %w", name, failures[name])
	}
	return *best, nil
}

// Transfer moves the lead to the named member, and keeps it there until [Client.Unpin] or until
// that member fails.
func (c Client) Transfer(ctx context.Context, name string) error {
	return c.command(ctx, tenure.Command{Op: tenure.OpPin, Name: name})
}

// Unpin lets placement choose the leader again.
func (c Client) Unpin(ctx context.Context) error {
	return c.command(ctx, tenure.Command{Op: tenure.OpUnpin})
}

// AddMember admits a member, or changes its stored address. A new member gets its vote once it
// has been started and has caught up.
func (c Client) AddMember(ctx context.Context, name, address string) error {
	if _, err := mesh.ParsePeers(name + "=" + address); err != nil {
		return err
	}
	return c.command(ctx, tenure.Command{Op: tenure.OpAdd, Name: name, Address: address})
}

// RemoveMember removes a member, unless the live ones would then be no majority.
func (c Client) RemoveMember(ctx context.Context, name string) error {
	return c.command(ctx, tenure.Command{Op: tenure.OpRemove, Name: name})
}

// command repeats a command to every member, since the lead may move meanwhile, until one that
// leads has done it or refused.
func (c Client) command(ctx context.Context, command tenure.Command) error {
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	addresses := map[string]string{}
	for _, node := range status.Nodes {
		addresses[node.Name] = cmp.Or(c.Peers[node.Name], node.Address)
	}
	if _, known := addresses[command.Name]; !known && command.Op == tenure.OpRemove {
		return fmt.Errorf("%q is not a member; the members are %s", command.Name, strings.Join(slices.Sorted(maps.Keys(addresses)), ", "))
	}
	polling, stop := context.WithCancel(ctx)
	defer stop()
	outcomes := make(chan reply, len(addresses))
	eachPeer(addresses, func(_, address string) {
		for polling.Err() == nil {
			// A member that is down now may be the next leader, so its failure ends nothing.
			if answer, _ := c.call(polling, address, request{&command}); answer.Done || answer.Refusal != "" {
				outcomes <- answer
				stop()
			}
			clock.Sleep(polling, repeatAfter)
		}
	})
	if len(outcomes) == 0 {
		return fmt.Errorf("the command was not confirmed, though it may yet take effect (%w); when it was sent: %s", context.Cause(ctx), status.Why)
	}
	if outcome := <-outcomes; !outcome.Done {
		return errors.New(outcome.Refusal)
	}
	return nil
}

func (c Client) call(ctx context.Context, address string, asked request) (reply, error) {
	encoded, err := json.Marshal(asked)
	if err != nil {
		return reply{}, err
	}
	encoded, err = mesh.Call(ctx, cmp.Or(c.Cluster, mesh.DefaultCluster), c.Secrets, address, encoded)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	if err := json.Unmarshal(encoded, &answer); err != nil {
		return reply{}, fmt.Errorf("read the answer of %s: %w", address, err)
	}
	return answer, nil
}

func eachPeer(peers map[string]string, visit func(name, address string)) {
	var visits sync.WaitGroup
	for name, address := range peers {
		visits.Go(func() { visit(name, address) })
	}
	visits.Wait()
}

// answerClient is the node's side of a Client's call.
func (n *Node) answerClient(_ context.Context, encoded []byte) []byte {
	var (
		asked  request
		answer reply
	)
	err := json.Unmarshal(encoded, &asked)
	switch {
	case err != nil:
	case asked.Command == nil:
		answer.Status = new(n.Status())
	default:
		answer.Done, err = n.keeper.Do(*asked.Command)
	}
	if err != nil && !errors.Is(err, tenure.ErrNotLeader) {
		answer.Refusal = err.Error()
	}
	encoded, err = json.Marshal(answer)
	if err != nil {
		n.config.Logger.Error("cannot answer a client", "cause", err)
	}
	return encoded
}

// Package membership decides how a cluster is founded, and how its members change. It does no I/O
// and reads no clock.
package membership

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/caucus/caucus/internal/analysis/latency"
	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// Listen is how long an empty member waits before it helps to found a cluster. If it belongs to a
	// live one, those members will have dialled it by then.
	Listen = 2500 * time.Millisecond

	askEvery = 100 * time.Millisecond
	// Answers older than this no longer show that a member is empty.
	freshFor = 3 * time.Second
	// A shorter list is too easily an outdated one, so it founds only with an operator's leave.
	minUnattended = 3
)

// FounderConfig describes an empty member.
type FounderConfig struct {
	Name     string
	ID       uint64
	Peers    map[string]string
	MayFound bool
	Listen   time.Duration
}

// Founder is an empty member's part in founding. Only the first name in the list founds, and only
// when every listed peer has just said that it is empty, so that no partition or wiped minority can
// start a second cluster. Stop calling it once the member has heard of a cluster.
type Founder struct {
	config    FounderConfig
	transport transport.Transport
	random    *rand.Rand
	names     []string
	readyAt   clock.Time

	nonce          uint64
	expires, askAt clock.Time
	blanks         map[string]*wire.Blank
	answeredAt     map[string]clock.Time
	otherList      string // a peer whose list differs
}

// NewFounder starts listening.
func NewFounder(now clock.Time, config FounderConfig, transport transport.Transport, random *rand.Rand) *Founder {
	return &Founder{
		config: config, transport: transport, random: random, readyAt: now.Add(config.Listen),
		names: slices.SortedFunc(maps.Keys(config.Peers), latency.CompareNames), answeredAt: map[string]clock.Time{},
	}
}

// ListenAgain starts the listening afresh, because until now the member could hear nobody, or because
// a term of an earlier cluster still runs.
func (f *Founder) ListenAgain(now clock.Time) { f.readyAt = now.Add(f.config.Listen) }

// Tick returns the first membership once it may be founded, or else when to call again.
func (f *Founder) Tick(now clock.Time, wall time.Time) (first *wire.Membership, wake clock.Time) {
	switch {
	case f.names[0] != f.config.Name:
		return nil, clock.Never
	case now < f.readyAt:
		return nil, f.readyAt
	case now >= f.expires:
		f.nonce, f.expires, f.askAt, f.blanks = f.random.Uint64()|1, now.Add(freshFor), now, map[string]*wire.Blank{}
	}
	if len(f.blanks) < len(f.names) || !f.allowed() {
		if now >= f.askAt {
			f.transport.Broadcast(&wire.Message{Kind: &wire.Message_Question{Question: &wire.Question{Nonce: f.nonce, Names: f.names}}}, route.Shortest)
			f.askAt = now.Add(askEvery)
		}
		return nil, f.askAt
	}
	first = &wire.Membership{Cluster: f.random.Uint64() | 1, Founded: wall.UnixMicro(), Version: 1}
	for _, name := range f.names {
		first.Members = append(first.Members, &wire.Member{Name: name, Address: f.config.Peers[name], Id: f.blanks[name].Id, Voter: true})
	}
	return first, clock.Never
}

func (f *Founder) allowed() bool {
	return len(f.names) >= minUnattended || f.config.MayFound || slices.ContainsFunc(f.names, func(name string) bool { return f.blanks[name].GetMayFound() })
}

// Answer tells the founder that this member is empty.
func (f *Founder) Answer(now clock.Time, from string, question *wire.Question) {
	if !slices.Equal(question.Names, f.names) {
		f.otherList = from
	} else if now >= f.readyAt {
		blank := &wire.Blank{Nonce: question.Nonce, Id: f.config.ID, MayFound: f.config.MayFound}
		f.transport.Send(from, &wire.Message{Kind: &wire.Message_Blank{Blank: blank}}, route.Shortest)
	}
}

// Count takes in an answer.
func (f *Founder) Count(now clock.Time, from string, blank *wire.Blank) {
	for name, other := range f.blanks {
		if name != from && other.Id == blank.Id {
			return // a copied directory has the ID of its original, and one ID must not vote twice
		}
	}
	if slices.Contains(f.names, from) && f.blanks != nil && blank.Nonce == f.nonce && blank.Id != 0 {
		f.blanks[from], f.answeredAt[from] = blank, now
	}
}

// Waiting says what founding lacks.
func (f *Founder) Waiting(now clock.Time, reachable func(name string) bool) string {
	missing := slices.DeleteFunc(slices.Clone(f.names), reachable)
	switch {
	case f.otherList != "":
		return fmt.Sprintf("%s lists other peers; to found a cluster, give every member the same --peers", f.otherList)
	case len(missing) > 0:
		return fmt.Sprintf("founding a cluster takes every listed peer; waiting for %s", strings.Join(missing, ", "))
	case now < f.readyAt.Add(time.Second):
		return "the data directory is empty, so this node listens for a live cluster before it founds one"
	case !f.allowed():
		return "a list of one or two names founds a cluster only after 'caucus init' on one of them; if a cluster exists, list its members"
	case f.names[0] != f.config.Name:
		return fmt.Sprintf("waiting for %s to found the cluster", f.names[0])
	}
	missing = slices.DeleteFunc(slices.Clone(f.names), func(name string) bool { return f.answeredAt[name] != 0 && now.Sub(f.answeredAt[name]) < freshFor })
	return fmt.Sprintf("founding a cluster takes every listed peer, with the same --peers and a directory of its own; waiting for %s", strings.Join(missing, ", "))
}

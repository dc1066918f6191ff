// Package feed keeps each session's copies of queues up to date from one member's table.
//
// A feed sends state, not a log. The member notes only which queues a subscriber lacks, and reads
// them when it has room to send. So a slow subscriber costs a bit for each shard and delays nobody,
// and since copies of queues merge in any order, a lost update is just sent again.
package feed

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// window is how many updates a subscriber may have unacknowledged.
	window = 4
	// queueSize is a guess at one queue's bytes, for choosing how many go in an update.
	queueSize = 100
	// At most burst updates go out in burstGap, so that renewals are never long behind them.
	burst    = 16
	burstGap = time.Millisecond

	resendAfter = 250 * time.Millisecond
	forgetAfter = 5 * pingEvery
	// maxElections bounds one feed. No table has more.
	maxElections = 2 * election.MaxTotalShards
)

// Publisher is a member's side of its feeds.
type Publisher struct {
	transport transport.Transport
	table     *election.Table

	subscribers map[string]*subscriber     // by address
	byElection  map[string][]*subscription // in order of subscribing
	ready       []*subscriber              // those with something to send and room for it
	sweepAt     clock.Time
	burstEnds   clock.Time
	burstLeft   int
}

type subscriber struct {
	address       string
	feed, part    uint64
	session       election.SessionID
	heardAt       clock.Time
	subscriptions map[string]*subscription
	stale         []*subscription
	ready         bool

	number   uint64
	inFlight []sentUpdate
	losses   int // in a row
}

// subscription is what one subscriber lacks of one election.
type subscription struct {
	subscriber *subscriber
	election   string
	own        bool     // it wants only the queues that its session is in
	shards     int      // the count that lacking is sized for, or -1
	lacking    []uint64 // a bit for each shard
	stale      bool
}

type sentUpdate struct {
	number uint64
	at     clock.Time
	update *wire.Update
}

// NewPublisher returns a publisher that sends nothing until it has a table.
func NewPublisher(transport transport.Transport) *Publisher {
	return &Publisher{transport: transport, subscribers: map[string]*subscriber{}, byElection: map[string][]*subscription{}, sweepAt: clock.Never}
}

// Restore replaces the table, so that every queue is sent afresh.
func (p *Publisher) Restore(table *election.Table) {
	p.table = table
	for _, name := range slices.Sorted(maps.Keys(p.byElection)) {
		for _, s := range p.byElection[name] {
			s.shards = -1
			p.mark(s, election.AllShards)
		}
	}
}

// Changed takes the table's word of a change.
func (p *Publisher) Changed(name string, shard int) {
	shards := p.shards(name)
	for _, s := range p.byElection[name] {
		if s.shards != len(shards) || shard != election.AllShards && s.wants(&shards[shard]) {
			p.mark(s, shard)
		}
	}
}

func (p *Publisher) shards(name string) []election.Shard {
	if e := p.table.Elections[name]; e != nil {
		return e.Shards
	}
	return nil
}

// wants need not cover a queue that the session has left, since it left by its own release or its end.
func (s *subscription) wants(shard *election.Shard) bool {
	return !s.own || slices.ContainsFunc(shard.Queue, func(c election.Claim) bool { return c.Session == s.subscriber.session })
}

func (p *Publisher) mark(s *subscription, shard int) {
	if shard >= 0 && shard < s.shards {
		s.lacking[shard/64] |= 1 << (shard % 64)
	}
	if !s.stale {
		s.stale, s.subscriber.stale = true, append(s.subscriber.stale, s)
	}
	p.consider(s.subscriber)
}

func (p *Publisher) consider(s *subscriber) {
	if !s.ready && len(s.stale) > 0 && len(s.inFlight) < window {
		s.ready, p.ready = true, append(p.ready, s)
	}
}

// Feeds reports whether this member feeds the node at an address.
func (p *Publisher) Feeds(address string) bool { return p.subscribers[address] != nil }

// Subscribe applies the next part of a subscriber's list of elections.
func (p *Publisher) Subscribe(now clock.Time, from string, request *wire.Subscribe) {
	if p.table == nil {
		return
	}
	if s := p.subscribers[from]; request.Part == 1 && (s == nil || s.feed != request.Feed) {
		p.forget(from)
		p.subscribers[from] = &subscriber{address: from, feed: request.Feed, session: election.SessionID(request.Session), subscriptions: map[string]*subscription{}}
		p.sweepAt = min(p.sweepAt, now.Add(forgetAfter))
	}
	if s := p.subscribers[from]; s != nil && s.feed == request.Feed && request.Part == s.part+1 {
		s.part++
		for i, name := range slices.Concat(request.Add, request.AddOwn, request.Drop) {
			if p.drop(s, name); i < len(request.Add)+len(request.AddOwn) && len(s.subscriptions) < maxElections {
				added := &subscription{subscriber: s, election: name, own: i >= len(request.Add), shards: -1}
				s.subscriptions[name], p.byElection[name] = added, append(p.byElection[name], added)
				p.mark(added, election.AllShards)
			}
		}
		if s.heardAt = now; s.ready {
			return // the update that is about to go acknowledges this part
		}
	}
	p.Received(now, from, &wire.Received{Feed: request.Feed})
}

func (p *Publisher) drop(s *subscriber, name string) {
	dropped := s.subscriptions[name]
	if dropped == nil {
		return
	}
	delete(s.subscriptions, name)
	p.byElection[name] = slices.DeleteFunc(p.byElection[name], func(other *subscription) bool { return other == dropped })
	if len(p.byElection[name]) == 0 {
		delete(p.byElection, name)
	}
}

func (p *Publisher) forget(address string) {
	if s := p.subscribers[address]; s != nil {
		for name := range s.subscriptions {
			p.drop(s, name)
		}
		s.stale = nil
		delete(p.subscribers, address)
	}
}

// Received takes in a receipt, or answers a question about the feed.
func (p *Publisher) Received(now clock.Time, from string, receipt *wire.Received) {
	answer := &wire.Update{Feed: receipt.Feed}
	if s := p.subscribers[from]; s != nil && s.feed == receipt.Feed {
		s.heardAt, answer.Part = now, s.part
		if i := slices.IndexFunc(s.inFlight, func(u sentUpdate) bool { return u.number == receipt.Number }); i >= 0 {
			s.inFlight, s.losses = slices.Delete(s.inFlight, i, i+1), 0
			p.consider(s)
		}
	}
	if receipt.Number == 0 && p.table != nil {
		p.transport.Send(from, &wire.Message{Kind: &wire.Message_Update{Update: answer}}, route.Shortest)
	}
}

// Tick sends what is due, and returns when more will be.
func (p *Publisher) Tick(now clock.Time) (wake clock.Time) {
	if now >= p.sweepAt {
		p.sweep(now)
	}
	if now >= p.burstEnds {
		p.burstEnds, p.burstLeft = now.Add(burstGap), burst
	}
	for ; len(p.ready) > 0 && p.burstLeft > 0; p.burstLeft-- {
		s := p.ready[0]
		p.ready, s.ready = p.ready[1:], false
		p.send(now, s)
		p.consider(s)
	}
	if len(p.ready) > 0 {
		return p.burstEnds
	}
	return p.sweepAt
}

func (p *Publisher) send(now clock.Time, s *subscriber) {
	update := &wire.Update{Feed: s.feed, Part: s.part, Number: s.number + 1}
	for room := transport.MaxMessage >> min(s.losses, 3); len(s.stale) > 0 && room > 0; {
		sub := s.stale[0]
		if s.subscriptions[sub.election] == sub {
			// Queues can be several times the guess, and a message must still hold them.
			view := p.table.View(sub.election, sub.take(p.shards(sub.election), min(1+room/queueSize, 64)))
			update.Views, room = append(update.Views, view), room-proto.Size(view)
		} else {
			clear(sub.lacking)
		}
		if !slices.ContainsFunc(sub.lacking, func(word uint64) bool { return word != 0 }) {
			s.stale, sub.stale = s.stale[1:], false
		}
	}
	if len(update.Views) > 0 {
		s.number, s.inFlight = update.Number, append(s.inFlight, sentUpdate{update.Number, now, update})
		p.transport.Send(s.address, &wire.Message{Kind: &wire.Message_Update{Update: update}}, route.Shortest)
		p.sweepAt = min(p.sweepAt, now.Add(p.resendAfter()))
	}
}

// take returns up to limit of the shards that are lacking, which all are if their count has changed.
func (s *subscription) take(all []election.Shard, limit int) (shards []int) {
	if s.shards != len(all) {
		s.shards, s.lacking = len(all), make([]uint64, (len(all)+63)/64)
		for shard := range all {
			if s.wants(&all[shard]) {
				s.lacking[shard/64] |= 1 << (shard % 64)
			}
		}
	}
	for i := range s.lacking {
		for s.lacking[i] != 0 && len(shards) < limit {
			bit := bits.TrailingZeros64(s.lacking[i])
			s.lacking[i] &^= 1 << bit
			shards = append(shards, i*64+bit)
		}
	}
	return shards
}

func (p *Publisher) resendAfter() time.Duration { return resendAfter + p.transport.Farthest() }

// sweep forgets subscribers that have gone, and marks again what unacknowledged updates carried.
func (p *Publisher) sweep(now clock.Time) {
	p.sweepAt = clock.Never
	for _, address := range slices.Sorted(maps.Keys(p.subscribers)) {
		s := p.subscribers[address]
		if now.Sub(s.heardAt) >= forgetAfter {
			p.forget(address)
			continue
		}
		patience := p.resendAfter() << min(s.losses/window, 2)
		for len(s.inFlight) > 0 && now.Sub(s.inFlight[0].at) >= patience {
			lost := s.inFlight[0].update
			s.inFlight, s.losses = s.inFlight[1:], s.losses+1
			p.markAgain(s, lost)
		}
		p.sweepAt = min(p.sweepAt, s.heardAt.Add(forgetAfter))
		if len(s.inFlight) > 0 {
			p.sweepAt = min(p.sweepAt, s.inFlight[0].at.Add(patience))
		}
	}
	p.sweepAt = max(p.sweepAt, now.Add(resendAfter/5))
}

func (p *Publisher) markAgain(s *subscriber, lost *wire.Update) {
	for _, view := range lost.Views {
		if sub := s.subscriptions[view.Election]; sub != nil {
			p.mark(sub, election.AllShards)
			for _, queue := range view.Queues {
				p.mark(sub, int(queue.Shard))
			}
		}
	}
	p.consider(s)
}

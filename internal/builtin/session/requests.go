package session

import (
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/transport"
	"github.com/caucus/caucus/internal/clock"
	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/mesh/route"
)

const (
	// releaseGap gathers the releases of many shards into few messages. The first waits for nothing.
	releaseGap = time.Millisecond
	// requestPatience allows for the disks, beyond the round trips that a commit takes.
	requestPatience = 150 * time.Millisecond
)

// requests is the progress of a session's operations towards the log. One request is in flight at
// a time, so those that arise meanwhile share the next commit.
type requests struct {
	retryAt clock.Time // 0 if none is in flight
	tries   int

	announced   uint64 // the last serial that has been searched for releases
	announcedAt clock.Time
}

// request sends the next request, or repeats one that has had no reply.
func (r *Requester) request(now clock.Time) (wake clock.Time) {
	p := r.participant
	opening := p.Session() == 0 && r.ending == nil && r.refusal == nil && !r.excluded()
	if !r.connected || !opening && p.Outbox.Empty() {
		return clock.Never
	}
	if now < r.retryAt {
		return r.retryAt
	}
	request := &wire.Request{Key: r.key}
	if opening {
		request.Kind = &wire.Request_Open{Open: r.opening(now)}
	} else {
		// A smaller batch has fewer packets to lose.
		batch := p.Outbox.Batch(p.Session(), transport.MaxMessage>>min(r.tries, 4))
		request.Kind = &wire.Request_Batch{Batch: batch}
		if r.tries > 0 {
			r.sendReleases(batch.FirstSerial, batch.FirstSerial+uint64(len(batch.Operations))-1)
		}
	}
	r.transport.Send(r.requestTarget(now), &wire.Message{Kind: &wire.Message_Request{Request: request}}, route.Shortest)
	r.retryAt = now.Add((requestPatience + 2*r.transport.Farthest() + r.membership.Allowance(10*time.Millisecond)) * time.Duration(1+min(r.tries, 6)/2))
	r.tries++
	return r.retryAt
}

// requestTarget tries other members too, since the usual one may be cut off from the log's leader.
func (r *Requester) requestTarget(now clock.Time) string {
	if live := r.live(now); r.tries%3 == 2 && len(live) > 0 {
		return live[r.random.IntN(len(live))]
	}
	return r.Source(now)
}

func (r *Requester) opening(now clock.Time) *pb.Open {
	if c := &r.config; r.open == nil {
		r.maxLength = withHeadroom(r.holding(now).length)
		r.open = &pb.Open{
			Key: r.key, Name: c.Name, Member: c.Member, Advertise: c.Advertise, CrashHash: c.CrashHash,
			MaxLease: int64(r.maxLength), Profile: r.participant.Profile(),
		}
	}
	return r.open
}

func (r *Requester) acknowledged(now clock.Time, reply *wire.Reply) {
	outbox := &r.participant.Outbox
	before := outbox.Acked()
	if reply.Session == uint64(r.participant.Session()) {
		outbox.Ack(now, reply.Through, reply.Outcomes)
	}
	if outbox.Acked() > before {
		r.retryAt, r.tries = 0, 0
	}
}

// announceReleases tells every member at once of releases that have successors, so that none of those
// waits for the log.
func (r *Requester) announceReleases(now clock.Time) (wake clock.Time) {
	outbox := &r.participant.Outbox
	r.announced = max(r.announced, outbox.Acked())
	for r.announced < outbox.Last() && !outbox.Awaited(r.announced+1) {
		r.announced++
	}
	if r.announced < outbox.Last() && now >= r.announcedAt.Add(releaseGap) {
		r.announced, r.announcedAt = r.sendReleases(r.announced+1, outbox.Last()), now
	}
	if r.announced == outbox.Last() {
		return clock.Never
	}
	return r.announcedAt.Add(releaseGap)
}

// sendReleases sends one message of the releases among some operations, and returns the last serial
// that it covers.
func (r *Requester) sendReleases(first, last uint64) (through uint64) {
	released := &wire.Released{Session: uint64(r.participant.Session()), Key: r.key}
	size := 0
	for through = first - 1; through < last && size < transport.MaxMessage; through++ {
		if op := r.participant.Outbox.At(through + 1); r.participant.Outbox.Awaited(through + 1) {
			released.Operations, size = append(released.Operations, op), size+proto.Size(op)
		}
	}
	reach := route.Flood
	if size > route.MaxPacket {
		reach = route.Shortest
	}
	if size > 0 {
		r.transport.Broadcast(&wire.Message{Kind: &wire.Message_Released{Released: released}}, reach)
	}
	return through
}

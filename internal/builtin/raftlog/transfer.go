package raftlog

import (
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/mesh/route"
)

// A snapshot may be far larger than a message. Raft's own message only announces it, and the
// receiver fetches the data in chunks, over the same paths as everything else.
const (
	chunkSize   = 4 << 10
	chunkWindow = 64
	refetch     = 400 * time.Millisecond
	// transferSilence ends a transfer, at either end. Raft then starts another.
	transferSilence = 2 * time.Second
	maxSnapshot     = 1 << 30
)

type transfers struct {
	offered  *offer
	sending  map[uint64]clock.Time // by receiver, when it was last heard
	fetching *fetch
	fetched  fetchedSnapshot // the last that was handed to Raft
}

// offer is the snapshot that this member serves.
type offer struct {
	header   *raftpb.Snapshot
	version  uint64
	data     []byte
	checksum uint32
}

type fetch struct {
	announcement *raftpb.Message
	data         []byte // nil until the first chunk gives the size
	checksum     uint32
	next         uint64                // the first offset not yet asked for
	asked        map[uint64]clock.Time // by offset
	heardAt      clock.Time
}

type fetchedSnapshot struct {
	snapshot *wire.Snapshot
	state    *state.State
}

// offerSnapshot keeps to one snapshot while it serves, so that several members can fetch it at once.
func (l *Log) offerSnapshot() *raftpb.Snapshot {
	o := l.offered
	if o == nil || o.version != l.state.Membership.Version || o.header.GetMetadata().GetIndex()+1 < must(l.storage.FirstIndex()) {
		snapshot := l.state.Snapshot()
		data := must(proto.Marshal(snapshot))
		l.offered = &offer{header(snapshot), snapshot.Membership.Version, data, crc32.ChecksumIEEE(data)}
	}
	return l.offered.header
}

// Serve answers a member's request for a chunk.
func (l *Log) Serve(now clock.Time, from uint64, request *wire.Fetch) {
	o := l.offered
	if o == nil || o.header.GetMetadata().GetIndex() != request.Index || request.Offset >= uint64(len(o.data)) {
		return
	}
	if _, ok := l.sending[from]; ok {
		l.sending[from] = now
	}
	data := o.data[request.Offset:min(request.Offset+chunkSize, uint64(len(o.data)))]
	chunk := &wire.Chunk{Index: request.Index, Offset: request.Offset, Size: uint64(len(o.data)), Data: data, Checksum: o.checksum}
	l.host.SendTo(from, &wire.Message{Kind: &wire.Message_Chunk{Chunk: chunk}}, route.Shortest)
}

// expireTransfers tells Raft of receivers that have gone quiet. For one that has finished, that is
// harmless: its own answer has moved Raft on, or the next heartbeat will.
func (l *Log) expireTransfers(now clock.Time) {
	for _, id := range slices.Sorted(maps.Keys(l.sending)) {
		if now.Sub(l.sending[id]) >= transferSilence {
			l.raft.ReportSnapshot(id, raft.SnapshotFailure)
			// Only the end of a transfer drops the offer, since a new one has no receiver until it is sent.
			if delete(l.sending, id); len(l.sending) == 0 {
				l.offered = nil
			}
		}
	}
}

func (f *fetch) index() uint64 { return f.announcement.GetSnapshot().GetMetadata().GetIndex() }

func (l *Log) fetch(now clock.Time, announcement *raftpb.Message) {
	next := &fetch{announcement: announcement, asked: map[uint64]clock.Time{}, heardAt: now}
	if f := l.fetching; f != nil && f.announcement.GetFrom() == announcement.GetFrom() && f.index() == next.index() {
		f.announcement, f.heardAt = announcement, now
	} else if f == nil || announcement.GetTerm() >= f.announcement.GetTerm() {
		l.fetching = next
	}
}

func (l *Log) continueFetch(now clock.Time) (wake clock.Time) {
	f := l.fetching
	if f == nil || now.Sub(f.heardAt) >= transferSilence {
		l.fetching = nil
		return clock.Never
	}
	for ; len(f.asked) < chunkWindow && f.next < max(1, uint64(len(f.data))); f.next += chunkSize {
		f.asked[f.next] = now.Add(-refetch)
	}
	wake = now.Add(refetch)
	for _, offset := range slices.Sorted(maps.Keys(f.asked)) {
		if now.Sub(f.asked[offset]) >= refetch {
			f.asked[offset] = now
			request := &wire.Fetch{Index: f.index(), Offset: offset}
			l.host.SendTo(f.announcement.GetFrom(), &wire.Message{Kind: &wire.Message_Fetch{Fetch: request}}, route.Shortest)
		}
		wake = min(wake, f.asked[offset].Add(refetch))
	}
	return wake
}

// Take adds a chunk, and gives Raft the snapshot once it is whole.
func (l *Log) Take(now clock.Time, chunk *wire.Chunk) {
	f := l.fetching
	if f == nil || f.index() != chunk.Index || chunk.Offset >= chunk.Size || chunk.Size > maxSnapshot {
		return
	}
	if f.data == nil {
		f.data, f.checksum = make([]byte, chunk.Size), chunk.Checksum
	}
	if _, asked := f.asked[chunk.Offset]; !asked || chunk.Checksum != f.checksum || chunk.Size != uint64(len(f.data)) {
		return
	}
	copy(f.data[chunk.Offset:], chunk.Data)
	delete(f.asked, chunk.Offset)
	if f.heardAt = now; len(f.asked) > 0 || f.next < chunk.Size {
		return
	}
	l.fetching = nil
	snapshot := new(wire.Snapshot)
	if crc32.ChecksumIEEE(f.data) != f.checksum || proto.Unmarshal(f.data, snapshot) != nil || snapshot.Index != f.index() {
		return
	}
	if restored, err := state.Restore(snapshot); err == nil {
		l.fetched = fetchedSnapshot{snapshot, restored}
		_ = l.raft.Step(f.announcement)
	}
}

package lease

import (
	"bytes"
	"log/slog"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/internal/election/place"
	"github.com/caucus/caucus/internal/tenure"
)

var pair = roster{Cluster: 5, Founded: 1_800_000_000_000, Version: 1, Members: []member{
	{Name: "a", Address: "a:1", ID: 1, Voter: true}, {Name: "b", Address: "b:1", ID: 2},
}}

func FuzzMessage(f *testing.F) {
	for _, body := range []body{
		&question{1, 2}, &blank{1}, &welcome{checkpoint{1, 1, pair}}, &answer{Term: 2, Granted: time.Second},
		&renewal{renewalFields{Term: 2, pace: paceFor(DefaultLength, 0, 0)}, []uint8{1, 0}}, &release{Term: 2, Won: true},
		&raftMessage{Horizons: []toldHorizon{{claim{1, 2}, time.Second, 3}}, Raft: &pb.Message{Type: pb.MsgVoteResp.Enum()}},
	} {
		sent := message{envelope{Kind: body.kind(), From: 1}, body}
		if body.kind() > kindBlank {
			sent.Cluster = 5
		}
		if got, err := decodeMessage(sent.encode()); err != nil || !bytes.Equal(got.encode(), sent.encode()) {
			f.Errorf("%T came back as %+v, %v", body, got.body, err)
		}
		f.Add(sent.encode())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decodeNote(data)
		first, err := decodeMessage(data)
		if err != nil {
			return
		}
		if second, err := decodeMessage(first.encode()); err != nil || !bytes.Equal(first.encode(), second.encode()) {
			t.Errorf("%+v came back as %+v, %v", first.body, second.body, err)
		}
	})
}

type instantDisk struct {
	tenure.Network
	state   []byte
	pending bool
}

func (d *instantDisk) Save(state []byte) { d.state, d.pending = state, true }

// A state is either refused, or good enough to run on and to store again.
func FuzzStored(f *testing.F) {
	promoted := pair.with(member{Name: "b", Address: "b:1", ID: 2, Voter: true})
	change := pair.changeTo(promoted)
	change.Context = toJSON(promoted)
	f.Add(toJSON(stored{checkpoint: checkpoint{1, 1, pair}, Term: 1, Commit: 1, Ceiling: time.Second}))
	f.Add(toJSON(stored{checkpoint: checkpoint{4, 2, pair}, Term: 3, Vote: 1, Commit: 6, Entries: []storedEntry{
		{Term: 2}, {Term: 3, Data: toJSON(pair.pinned("a"))}, {Term: 3, Members: true, Data: toProto(change)},
	}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		disk := &instantDisk{Network: tenure.Alone("a")}
		now := clock.Time(time.Hour)
		m, err := New(now, Config{
			Name: "a", ID: 1, Peers: map[string]string{"a": ""}, Lease: DefaultLength,
			Profile: place.Profile{Standing: true, Healthy: true}, WallClock: time.Now, Logger: slog.New(slog.DiscardHandler),
		}, data, disk)
		if err != nil {
			return
		}
		for range 100 {
			now = now.Add(20 * time.Millisecond)
			for m.Tick(now); disk.pending; m.Saved(now, nil) {
				disk.pending = false
			}
		}
		if _, err := decodeState(disk.state); err != nil && m.journal.term() < maxCounter && m.journal.lastIndex() < maxCounter {
			t.Errorf("it stored %s: %v", disk.state, err)
		}
		if token := m.State().Hold.Token; token >= 1<<53 {
			t.Errorf("the token is %d", token)
		}
	})
}

package recovery

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	wire "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/election"
	pb "github.com/caucus/caucus/internal/election/electionpb"
)

const token = 5_000_000

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored is a member of a, b and c. Session 2 leads, and its checkpoint is not known to be committed.
func stored(t *testing.T) *wire.Record {
	record := &wire.Record{
		Snapshot: &wire.Snapshot{Index: 1, Term: 1, Membership: &wire.Membership{
			Cluster: 11, Founded: token - 1, Replaces: []uint64{10}, Version: 4,
			Members: []*wire.Member{{Name: "a", Id: 1, Voter: true}, {Name: "b", Id: 2, Voter: true}, {Name: "c", Id: 3, Voter: true}},
		}},
		HardState: &wire.HardState{Term: 7, Vote: 2, Commit: 5},
		Revoked:   []uint64{2},
	}
	batch := func(serial uint64, ops ...*pb.Operation) *pb.Command {
		return &pb.Command{Kind: &pb.Command_Batch{Batch: &pb.Batch{Session: 2, FirstSerial: serial, Operations: ops}}}
	}
	for i, command := range []*pb.Command{
		{Kind: &pb.Command_Open{Open: &pb.Open{Key: 9, Name: "b", Member: true, MaxLease: int64(time.Second)}}},
		batch(1, &pb.Operation{Election: "billing", Kind: &pb.Operation_Stand{Stand: &pb.Candidacy{Shards: 1}}}),
		{Stamp: token, Kind: &pb.Command_Plan{Plan: &pb.Plan{Election: "billing", AppendShards: []uint32{0}, AppendSessions: []uint64{2}}}},
		{Kind: &pb.Command_Pin{Pin: &pb.Pin{Election: election.Default, Shard: election.AllShards, Node: "a"}}},
		batch(2,
			&pb.Operation{Kind: &pb.Operation_MaxLease{MaxLease: int64(3 * time.Second)}},
			&pb.Operation{Election: "billing", Token: token, Kind: &pb.Operation_WriteCheckpoint{WriteCheckpoint: []byte("invoice 12")}}),
	} {
		data, err := proto.Marshal(&wire.Change{Command: command})
		must(t, err)
		record.Entries = append(record.Entries, &wire.Entry{Index: uint64(i + 2), Term: 1, Data: data})
	}
	return record
}

func TestTheNewClusterKeepsWhatOutlivesSessions(t *testing.T) {
	for name, now := range map[string]int64{"with a good clock": 2 * token, "with a clock that has gone back": 1} {
		t.Run(name, func(t *testing.T) {
			survivor, err := Read(stored(t))
			must(t, err)
			if survivor.LongestLease != 3*time.Second {
				t.Errorf("the longest lease is %v", survivor.LongestLease)
			}
			old := survivor.Membership()
			record, err := survivor.Found(Founding{Cluster: 12, Name: "c", ID: 3, Peers: map[string]string{"c": "c:1", "d": "d:1"}, Now: time.UnixMicro(now)})
			must(t, err)
			got, err := state.Restore(record.Snapshot)
			must(t, err)
			m, table := got.Membership, got.Table
			if !m.Supersedes(old) || old.Supersedes(m) || !slices.Equal(m.Replaces, []uint64{10, 11}) ||
				!slices.Equal(m.VoterNames(), []string{"c"}) || len(m.Members) != 2 || m.Named("d").GetId() != 0 {
				t.Errorf("the membership is %v", m)
			}
			shard := table.Elections["billing"].Shards[0]
			if len(table.Sessions) > 0 || len(shard.Queue) > 0 || len(record.Revoked) > 0 || !table.Ended(2) {
				t.Errorf("a session is left in %v", record)
			}
			if string(shard.Checkpoint.GetValue()) != "invoice 12" || table.Elections[election.Default].Pin(0) != "a" {
				t.Errorf("the checkpoint or the pin is missing from %v", record)
			}
			if table.LastToken <= token || table.LastToken < uint64(now) || table.RecoveredAt != now {
				t.Errorf("the last token is %d, and it was recovered at %d", table.LastToken, table.RecoveredAt)
			}
			if hard := record.HardState; hard.Commit != table.Index || hard.Term != got.Term || hard.Vote != 0 {
				t.Errorf("%v does not fit a snapshot at %d in term %d", hard, table.Index, got.Term)
			}
		})
	}
}

func TestOnlyAMemberCanBeRecoveredFrom(t *testing.T) {
	retired := stored(t)
	retired.Retired = "its cluster was replaced"
	for want, record := range map[string]*wire.Record{"never been a member": {MayFound: true}, retired.Retired: retired} {
		if _, err := Read(record); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

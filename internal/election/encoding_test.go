package election

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/election/electionpb"
	"github.com/caucus/caucus/internal/testkit/golden"
)

// busyFixture has something in every part of the table.
func busyFixture(t testing.TB) *fixture {
	f := newFixture(t)
	f.stamp, f.RecoveredAt = 1000, 900
	a, b := f.candidate("a"), f.candidate("b")
	f.do(a, stand("shards", 3))
	f.append(a, b, a)
	f.do(a, begin(1000, pb.Cause_LATENCY))
	f.do(a, write(1000, "cursor"))
	f.do(a, release(1000, &pb.Release{Failed: true, Reason: resigned}))
	f.ask(1002, pb.Cause_DRAIN)
	f.apply(&pb.Command{Kind: &pb.Command_Revoke{Revoke: uint64(b)}})
	f.apply(&pb.Command{Kind: &pb.Command_Pin{Pin: &pb.Pin{Election: "shards", Shard: 2, Node: "a"}}})
	f.apply(&pb.Command{Kind: &pb.Command_Drain{Drain: &pb.Drain{Node: "c", Drained: true}}})
	return f
}

func marshal(t testing.TB, message proto.Message) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func checkRoundTrip(t testing.TB, table *Table) {
	t.Helper()
	stored := table.Encode()
	decoded, err := DecodeTable(stored)
	if err != nil || !proto.Equal(decoded.Encode(), stored) || decoded.clients != table.clients || decoded.shards != table.shards {
		t.Fatalf("the table does not come back from %v: %v", stored, err)
	}
}

func TestStoredFormIsUntouchedByLaterCommands(t *testing.T) {
	f := busyFixture(t)
	checkRoundTrip(t, f.Table)
	stored := f.Encode()
	before := marshal(t, stored)
	f.do(1, begin(1002, pb.Cause_LATENCY))
	f.do(1, write(1002, "later"))
	f.end(1)
	if !bytes.Equal(marshal(t, stored), before) {
		t.Fatal("it changed")
	}
}

func TestTableThatContradictsItselfIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*pb.Table){
		"session 1 is listed twice": func(s *pb.Table) { s.Sessions = append(s.Sessions, s.Sessions[0]) },
		"out of range":              func(s *pb.Table) { s.Index = 1 },
		"it is listed twice":        func(s *pb.Table) { s.Elections = append(s.Elections, s.Elections[0]) },
		"has no session":            func(s *pb.Table) { s.Sessions = s.Sessions[1:] },
		"no shard 7":                func(s *pb.Table) { s.Elections[0].Checkpoints[0].Shard = 7 },
		"malformed":                 func(s *pb.Table) { s.LastToken = 5 },
	} {
		stored := proto.CloneOf(busyFixture(t).Encode())
		spoil(stored)
		if _, err := DecodeTable(stored); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// These bytes are on users' disks.
func TestGoldenBytes(t *testing.T) {
	lines := []string{"table " + hex.EncodeToString(marshal(t, busyFixture(t).Encode()))}
	for number := range int32(len(pb.Cause_name)) {
		lines = append(lines, fmt.Sprintf("Cause.%s %d", pb.Cause_name[number], number))
	}
	golden.Check(t, "testdata/golden.txt", append(lines, golden.Fields(t, pb.File_internal_election_electionpb_election_proto)...))
}

func FuzzDecodeTable(f *testing.F) {
	f.Add(marshal(f, busyFixture(f).Encode()))
	f.Fuzz(func(t *testing.T, data []byte) {
		stored := &pb.Table{}
		if proto.Unmarshal(data, stored) != nil {
			return
		}
		table, err := DecodeTable(stored)
		if err != nil {
			return
		}
		checkRoundTrip(t, table)
		for _, name := range table.ElectionNames() {
			table.View(name, []int{AllShards, 0, 1, MaxShards})
		}
		for _, id := range table.SessionIDs() {
			table.Apply(table.Index, &pb.Command{Kind: &pb.Command_End{End: &pb.End{Session: uint64(id)}}})
		}
		checkRoundTrip(t, table)
	})
}

func FuzzApply(f *testing.F) {
	ops := []*pb.Operation{stand("f", 2), begin(1002, pb.Cause_LATENCY), write(1002, "x"), release(1002, nil), withdraw()}
	commands := []*pb.Command{
		{Kind: &pb.Command_Batch{Batch: &pb.Batch{Session: 1, FirstSerial: 6, Operations: ops}}},
		{Kind: &pb.Command_Plan{Plan: &pb.Plan{Election: "shards", AppendShards: []uint32{2, 9}, AppendSessions: []uint64{1, 1}, Asks: []*pb.Ask{{Token: 1}}}}},
		{Kind: &pb.Command_Pin{Pin: &pb.Pin{Election: Default, Shard: AllShards, Node: "a"}}},
		{Kind: &pb.Command_Open{Open: &pb.Open{Key: 9, CrashHash: []byte{1}}}},
		{Kind: &pb.Command_End{End: &pb.End{Session: 3}}},
	}
	for i, command := range commands {
		f.Add(marshal(f, command), marshal(f, commands[(i+1)%len(commands)]))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		table := busyFixture(t).Table
		for _, data := range [][]byte{first, second, first} {
			if command, before := (&pb.Command{}), table.LastToken; proto.Unmarshal(data, command) == nil {
				table.Apply(table.Index+1, command)
				table.Answer(command.GetBatch(), 1<<20)
				if checkRoundTrip(t, table); table.LastToken < before || table.LastToken >= 1<<53 {
					t.Fatalf("the last token went from %d to %d", before, table.LastToken)
				}
			}
		}
	})
}

func FuzzObserve(f *testing.F) {
	seed, _, _ := pair(f)
	f.Add(marshal(f, seed.view()), marshal(f, busyFixture(f).view()))
	f.Add(marshal(f, &pb.View{Election: "e", Index: 99}), marshal(f, seed.view()))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		f, a, _ := pair(t)
		for _, data := range [][]byte{first, second, first} {
			if view := (&pb.View{}); proto.Unmarshal(data, view) == nil {
				a.Observe(f.now, view)
			}
			a.finish()
		}
		if a.Close(f.now, Lapsing); a.acting != 0 || a.running != 0 || len(a.stopping) != 0 {
			t.Fatalf("after closing, %d terms act and %d run", a.acting, a.running)
		}
	})
}

package election

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	pb "github.com/caucus/caucus/internal/election/electionpb"
)

var update = flag.Bool("update", false, "rewrite the golden bytes")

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

// sample returns a value that shows the field's number, type and packing in its bytes.
func sample(field protoreflect.FieldDescriptor) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return protoreflect.ValueOfMessage(dynamicpb.NewMessage(field.Message()))
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(1)
	default:
		samples := map[string]any{
			"bool": true, "string": "s", "[]uint8": []byte{7}, "float64": 1.5,
			"int32": int32(-3), "int64": int64(-3), "uint32": uint32(300), "uint64": uint64(300),
		}
		return protoreflect.ValueOf(samples[fmt.Sprintf("%T", zeroOf(field).Interface())])
	}
}

func zeroOf(field protoreflect.FieldDescriptor) protoreflect.Value {
	if field.IsList() {
		return dynamicpb.NewMessage(field.ContainingMessage()).NewField(field).List().NewElement()
	}
	return field.Default()
}

// These bytes are on users' disks. Lines may be added to the golden file, with -update, but never changed.
func TestGoldenBytes(t *testing.T) {
	const path = "testdata/golden.txt"
	lines := []string{"table " + hex.EncodeToString(marshal(t, busyFixture(t).Encode()))}
	for number := range int32(len(pb.Cause_name)) {
		lines = append(lines, fmt.Sprintf("Cause.%s %d", pb.Cause_name[number], number))
	}
	messages := (&pb.Table{}).ProtoReflect().Descriptor().ParentFile().Messages()
	for i := range messages.Len() {
		for j, fields := 0, messages.Get(i).Fields(); j < fields.Len(); j++ {
			field, message := fields.Get(j), dynamicpb.NewMessage(messages.Get(i))
			if field.IsList() {
				message.Mutable(field).List().Append(sample(field))
			} else {
				message.Set(field, sample(field))
			}
			lines = append(lines, fmt.Sprintf("%s.%s %x", messages.Get(i).Name(), field.Name(), marshal(t, message)))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	golden, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(golden)) {
		if line = strings.TrimSpace(line); !slices.Contains(lines, line) {
			t.Errorf("the format has changed, and no longer gives: %s", line)
		}
	}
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

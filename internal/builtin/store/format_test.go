package store

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
	"github.com/caucus/caucus/internal/builtin/state"
	"github.com/caucus/caucus/internal/election"
)

func copyOf(t testing.TB, fixture string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(fixture)))
	return dir
}

// goldenRecords use every field of a record, by name, so that renumbering one changes their bytes.
func goldenRecords(t testing.TB) []*pb.Record {
	change := new(pb.Change)
	must(t, prototext.Unmarshal([]byte(`command {stamp: 5 revoke: 2} membership {version: 4}`), change))
	data, err := proto.Marshal(change)
	must(t, err)
	first, second := new(pb.Record), new(pb.Record)
	must(t, prototext.Unmarshal([]byte(`
		snapshot {
			index: 3 term: 2
			membership {cluster: 11 founded: 12 replaces: 13 version: 3 members {name: "a" address: "h:1" id: 7 voter: true}}
			table {index: 3 last_token: 14}
		}
		hard_state {term: 2 vote: 7 commit: 3}`), first))
	must(t, prototext.Unmarshal([]byte(`entries {index: 4 term: 2 conf_change: true} revoked: 2 retired: "replaced" may_found: true`), second))
	second.Entries[0].Data = data
	return []*pb.Record{first, second}
}

func goldenLog(t testing.TB) (file []byte, sum *pb.Record) {
	log, f := smallLog()
	sum = new(pb.Record)
	for _, record := range goldenRecords(t) {
		must(t, log.append(record))
		Fold(sum, record)
	}
	return f.cache, sum
}

// These bytes are on users' disks. If they must change, that is a new format.
func TestGoldenBytes(t *testing.T) {
	file, _ := goldenLog(t)
	for name, c := range map[string]struct {
		got  []byte
		want string
	}{
		"identity": {identity{version: 2, id: 7, cluster: "blue", name: "a"}.encode(4), "3cd1599f02000000070000000000000004626c7565016100"},
		"header":   {file[:headerSize], "6361756375732f32010000000000000000800000000000008310000000000000d631ded7"},
		"frames": {bytes.TrimRight(file[firstFrame:], "\x00"), "93ec93cf580000000a3f080310021a2c090b00000000000000100c1a080d0000000000000020032a130a01611203683a" +
			"311907000000000000002001220b0803110e00000000000000120d080211070000000000000018035cb798d02b000000" +
			"1a12080410021801220a0a0408052002120220042201022a087265706c616365643001"},
	} {
		if got := hex.EncodeToString(c.got); got != c.want {
			t.Errorf("the %s: %s", name, got)
		}
	}
}

func TestFormat2StillOpens(t *testing.T) {
	_, want := goldenLog(t)
	s := open(t, copyOf(t, "testdata/format2"))
	if same(t, s.Load(), want); s.ID() != 1 || s.Quarantine() != 0 {
		t.Errorf("the ID is %d, and the quarantine %v", s.ID(), s.Quarantine())
	}
}

func TestFormat1IdentityStillReads(t *testing.T) {
	found, err := readIdentity(filepath.Join(copyOf(t, "testdata/format1"), identityName))
	if must(t, err); found.version != 1 || found.cluster != "blue" || found.name != "a" || string(found.state) != "new vote" {
		t.Errorf("read %+v", found)
	}
}

// replay applies a record's entries to its snapshot.
func replay(t testing.TB, record *pb.Record) *state.State {
	replayed, err := state.Restore(record.Snapshot)
	must(t, err)
	for _, entry := range record.Entries {
		change, err := state.Decode(entry)
		must(t, err)
		replayed.Apply(entry, change)
	}
	return replayed
}

func openMember(t *testing.T, dir, name string) *Store {
	s, err := Open(dir, "caucus", name)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

const releasedCluster = "../../../testdata/format1/"

func TestFormat1Migrates(t *testing.T) {
	var first *pb.Snapshot
	for _, name := range []string{"n0", "n1", "n2"} {
		dir := copyOf(t, releasedCluster+name)
		before := contents(t, dir, identityName)
		s := openMember(t, dir, name)
		loaded := s.Load()
		if s.Quarantine() != 750*time.Millisecond || !bytes.Equal(before, contents(t, dir, identityName)) || s.Check() != nil {
			t.Errorf("%s has a quarantine of %v, or was rewritten before it had passed", name, s.Quarantine())
		}
		same(t, loaded.HardState, &pb.HardState{Term: 4, Vote: 16503294718483940995, Commit: 6})
		got := replay(t, loaded)
		if m := got.Membership; m.Cluster != 12987994020995783995 || m.Version != 3 || len(m.VoterNames()) != 3 || m.Named(name).GetId() != s.ID() {
			t.Errorf("%s has the members %v", name, m)
		}
		if got.Table.Elections[election.Default].Pin(0) != "n1" || got.Table.LastToken != 1798877210344000 {
			t.Errorf("%s has the table %v", name, got.Table.Encode())
		}
		if first == nil {
			first = got.Snapshot()
		}
		same(t, got.Snapshot(), first)

		must(t, errors.Join(s.Append(loaded), s.Check(), s.Close()))
		again := openMember(t, dir, name)
		if same(t, again.Load(), loaded); again.ID() != s.ID() || again.Quarantine() != 0 {
			t.Errorf("%s reopened with ID %d and a quarantine of %v", name, again.ID(), again.Quarantine())
		}
	}
}

func TestAnInterruptedMigrationLosesNothing(t *testing.T) {
	for _, step := range []string{logName, identityName} {
		dir := copyOf(t, releasedCluster+"n0")
		s := openMember(t, dir, "n0")
		want, repair := s.Load(), obstruct(t, dir, step)
		if s.Append(want) == nil {
			t.Fatalf("%s was written", step)
		}
		repair()
		crashed := openMember(t, copyOf(t, dir), "n0")
		if same(t, crashed.Load(), want); crashed.Quarantine() != s.Quarantine() {
			t.Errorf("after a crash before %s, the quarantine is %v", step, crashed.Quarantine())
		}
		// The first record need not be a snapshot.
		for _, survivor := range []*Store{s, crashed} {
			must(t, errors.Join(survivor.Append(vote(9)), survivor.Close()))
			Fold(want, vote(9))
			same(t, openMember(t, survivor.dir, "n0").Load(), want)
		}
	}
}

func TestFormat1ThatNeverJoinedKeepsItsID(t *testing.T) {
	dir := t.TempDir()
	ownedBy(identity{version: 1, id: 5, cluster: "blue", name: "a"})(t, dir)
	s := open(t, dir)
	if same(t, s.Load(), new(pb.Record)); s.ID() != 5 || s.Quarantine() != 0 {
		t.Errorf("the ID is %d, and the quarantine %v", s.ID(), s.Quarantine())
	}
}

// history1 returns one log of format 1, as compacted after each of its entries in turn.
func history1(t testing.TB) (states [][]byte) {
	const a, b = `{"name":"a","address":"h:1","id":1,"voter":true}`, `{"name":"b","address":"h:2"`
	steps := []struct {
		membership string
		change     *raftpb.ConfChange
	}{
		{`"version":1,"members":[` + a + `]`, nil},
		{`"version":2,"members":[` + a + `],"pin":"a"`, nil},
		{`"version":3,"members":[` + a + `,` + b + `}],"pin":"a"`, nil},
		{`"version":4,"members":[` + a + `,` + b + `,"id":2}],"pin":"a"`, &raftpb.ConfChange{Type: raftpb.ConfChangeAddLearnerNode.Enum(), NodeId: new(uint64(2))}},
		{`"version":5,"members":[` + a + `,` + b + `,"id":2}]`, nil},
		{`"version":6,"members":[` + a + `,` + b + `,"id":2,"voter":true}]`, &raftpb.ConfChange{Type: raftpb.ConfChangeAddNode.Enum(), NodeId: new(uint64(2))}},
	}
	var memberships []json.RawMessage
	var log []entry1
	for _, step := range steps {
		data := []byte(`{"cluster":9,"founded_ms":1000,` + step.membership + `}`)
		memberships = append(memberships, data)
		if step.change != nil {
			step.change.Context = data
			var err error
			data, err = proto.Marshal(step.change)
			must(t, err)
		}
		log = append(log, entry1{Term: 2, ConfChange: step.change != nil, Data: data})
	}
	for i := range steps {
		data, err := json.Marshal(map[string]any{"index": i + 1, "log_term": 2, "term": 2, "commit": i + 1, "roster": memberships[i], "entries": log[i+1:]})
		must(t, err)
		states = append(states, data)
	}
	return states
}

func TestMembersAgreeWhereverTheyHadCompacted(t *testing.T) {
	var records []*pb.Record
	for _, data := range history1(t) {
		record, _, err := migrate(data)
		must(t, err)
		records = append(records, record)
	}
	for i, early := range records {
		for applied, later := range records[i:] {
			same(t, replay(t, &pb.Record{Snapshot: early.Snapshot, Entries: early.Entries[:applied]}).Snapshot(), later.Snapshot)
		}
	}
}

func FuzzMigrate(f *testing.F) {
	for _, data := range history1(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if record, _, err := migrate(data); err == nil {
			replay(t, record)
		}
	})
}

func damage(whole []byte, at uint16, flips []byte) []byte {
	data := slices.Clone(whole)
	for i, flip := range flips {
		data[(int(at)+i)%len(data)] ^= flip
	}
	return data
}

// FuzzLogDamage checks that damage anywhere is refused, or loses nothing.
func FuzzLogDamage(f *testing.F) {
	whole, want := goldenLog(f)
	for at := range uint16(160) {
		f.Add(at, []byte{1})
		f.Add(firstFrame+at, []byte{0x80})
	}
	f.Fuzz(func(t *testing.T, at uint16, flips []byte) {
		if _, sum, err := decodeLog(damage(whole, at, flips)); !errors.Is(err, errDamaged) {
			same(t, sum, want)
		}
	})
}

// FuzzIdentityDamage does the same for the identity, which in format 1 holds the whole state.
func FuzzIdentityDamage(f *testing.F) {
	whole := contents(f, "testdata/format1", identityName)
	for page := range uint16(len(whole) / pageSize) {
		for at := uint16(0); at < 80; at += 4 {
			f.Add(page*pageSize+at, []byte{3})
		}
	}
	path := filepath.Join(f.TempDir(), identityName)
	f.Fuzz(func(t *testing.T, at uint16, flips []byte) {
		must(t, os.WriteFile(path, damage(whole, at, flips), 0o600))
		if found, err := readIdentity(path); !errors.Is(err, errDamaged) && string(found.state) != "new vote" {
			t.Errorf("read %q, %v", found.state, err)
		}
	})
}

func FuzzIdentity(f *testing.F) {
	f.Add(uint32(1), "blue", "a", []byte("vote"))
	f.Fuzz(func(t *testing.T, id uint32, cluster, name string, state []byte) {
		_, _ = decodeIdentity(state) // must not panic
		want := identity{version: 1, id: uint64(id) + 1, cluster: cluster, name: name, state: append([]byte(nil), state...)}
		if got, err := decodeIdentity(want.encode(64)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("decoded %+v, %v", got, err)
		}
	})
}

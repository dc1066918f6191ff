package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, "blue", "a")
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func contents(t testing.TB, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	must(t, err)
	return data
}

func same(t testing.TB, got, want proto.Message) {
	t.Helper()
	if !proto.Equal(got, want) {
		t.Fatalf("got  %.400v\nwant %.400v", got, want)
	}
}

func vote(term uint64) *pb.Record { return &pb.Record{HardState: &pb.HardState{Term: term, Vote: 7}} }

func entries(term uint64, indexes ...uint64) (log []*pb.Entry) {
	for _, index := range indexes {
		log = append(log, &pb.Entry{Index: index, Term: term})
	}
	return log
}

// used returns a closed directory that holds a vote in term 1 and then one in term 2.
func used(t testing.TB) string {
	dir := t.TempDir()
	s := open(t, dir)
	must(t, errors.Join(s.Append(vote(1)), s.Append(vote(2)), s.Close()))
	return dir
}

func TestFold(t *testing.T) {
	sum := new(pb.Record)
	for _, step := range []struct{ next, want *pb.Record }{
		{&pb.Record{MayFound: true}, &pb.Record{MayFound: true}},
		{
			&pb.Record{Entries: entries(1, 2, 3, 4), Revoked: []uint64{3}},
			&pb.Record{Entries: entries(1, 2, 3, 4), Revoked: []uint64{3}, MayFound: true},
		},
		{
			&pb.Record{Entries: entries(2, 3), Revoked: []uint64{2, 3}, HardState: vote(2).HardState, Retired: "replaced"},
			&pb.Record{Entries: append(entries(1, 2), entries(2, 3)...), Revoked: []uint64{3, 2}, HardState: vote(2).HardState, Retired: "replaced", MayFound: true},
		},
		{
			&pb.Record{Snapshot: &pb.Snapshot{Index: 9}, Entries: entries(3, 10)},
			&pb.Record{Snapshot: &pb.Snapshot{Index: 9}, Entries: entries(3, 10)},
		},
		{&pb.Record{Entries: entries(4, 10)}, &pb.Record{Snapshot: &pb.Snapshot{Index: 9}, Entries: entries(4, 10)}},
		{new(pb.Record), &pb.Record{Snapshot: &pb.Snapshot{Index: 9}, Entries: entries(4, 10)}},
	} {
		before := proto.CloneOf(step.next)
		t.Cleanup(func() { same(t, step.next, before) })
		for range 2 {
			Fold(sum, step.next)
			same(t, sum, step.want)
		}
	}
}

func TestIdentityAndRecordsOutliveRestarts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	s, want := open(t, dir), new(pb.Record)
	id := s.ID()
	if loaded := s.Load(); !usableID(id) || loaded == nil || proto.Size(loaded) != 0 || s.Quarantine() != 0 {
		t.Fatalf("a new directory has ID %d, the record %v and a quarantine of %v", id, loaded, s.Quarantine())
	}
	for _, record := range []*pb.Record{
		new(pb.Record), vote(1), {Entries: entries(1, 1, 2)},
		{Entries: []*pb.Entry{{Index: 2, Data: make([]byte, 2*minRoom)}}},
		{Snapshot: &pb.Snapshot{Index: 5}}, vote(2),
	} {
		must(t, errors.Join(s.Append(record), s.Check(), s.Close()))
		Fold(want, record)
		if s = open(t, dir); s.ID() != id {
			t.Errorf("reopened with ID %d, want %d", s.ID(), id)
		}
		same(t, s.Load(), want)
	}
	must(t, errors.Join(s.Close(), os.RemoveAll(dir)))
	if s.Append(vote(3)) == nil {
		t.Error("a closed store took a record")
	}
	if open(t, dir).ID() == id {
		t.Error("a wiped directory kept its ID")
	}
}

func TestCrashDuringCreationLeavesNothingInTheWay(t *testing.T) {
	dir := t.TempDir()
	must(t, open(t, dir).Close())
	must(t, os.Remove(filepath.Join(dir, identityName)))
	for _, name := range []string{identityName, logName} {
		must(t, os.WriteFile(filepath.Join(dir, name+draftSuffix), []byte("half"), 0o600))
	}
	must(t, open(t, dir).Append(vote(1)))
}

type mishap func(t *testing.T, dir string)

func edit(name string, change func([]byte) []byte) mishap {
	return func(t *testing.T, dir string) {
		must(t, os.WriteFile(filepath.Join(dir, name), change(contents(t, dir, name)), 0o600))
	}
}

func truncate(name string, size int) mishap {
	return edit(name, func(data []byte) []byte { return data[:size] })
}

func flip(name string, at int) mishap {
	return edit(name, func(data []byte) []byte { data[at] ^= 1; return data })
}

func remove(name string) mishap {
	return func(t *testing.T, dir string) { must(t, os.RemoveAll(filepath.Join(dir, name))) }
}

func borrow(name string) mishap {
	return func(t *testing.T, dir string) {
		must(t, os.Rename(filepath.Join(used(t), name), filepath.Join(dir, name)))
	}
}

func ownedBy(owner identity) mishap {
	return func(t *testing.T, dir string) { must(t, writeIdentity(filepath.Join(dir, identityName), owner)) }
}

func files(t *testing.T, dir string) (all []byte) {
	found, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range found {
		all = append(append(all, entry.Name()...), contents(t, dir, entry.Name())...)
	}
	return all
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	lastFrame := firstFrame + 2*frameHeader + proto.Size(vote(1))
	for name, c := range map[string]struct {
		prepare mishap
		want    string
	}{
		"locked":          {func(t *testing.T, dir string) { open(t, dir) }, "in use"},
		"no identity":     {remove(identityName), "caucus.db is missing"},
		"empty identity":  {truncate(identityName, 0), "caucus.db is cut short"},
		"short identity":  {truncate(identityName, 3*pageSize), "caucus.db is cut short"},
		"first header":    {flip(identityName, 40), "fails its checksum"},
		"second header":   {flip(identityName, pageSize+40), "fails its checksum"},
		"identity":        {edit(identityName, func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("blue"), []byte("glue")) }), "identity fails"},
		"newer":           {ownedBy(identity{version: 3}), "upgrade caucus"},
		"other cluster":   {ownedBy(identity{version: 2, id: 1, cluster: "green", name: "a"}), `cluster "green", not "blue"`},
		"other node":      {ownedBy(identity{version: 2, id: 1, cluster: "blue", name: "b"}), `node "b", not "a"`},
		"format 1 state":  {ownedBy(identity{version: 1, id: 1, cluster: "blue", name: "a", state: []byte("{}")}), "is damaged"},
		"no log":          {remove(logName), "caucus.log is missing"},
		"another's log":   {borrow(logName), "from another directory"},
		"empty log":       {truncate(logName, 0), "caucus.log is cut short"},
		"last record cut": {truncate(logName, lastFrame), "caucus.log is cut short"},
		"log's header":    {flip(logName, 25), "header of caucus.log fails"},
		"earlier record":  {flip(logName, lastFrame-1), "fails its checksum"},
		"last record":     {flip(logName, lastFrame+frameHeader+3), "fails its checksum"},
		"zeroed record":   {edit(logName, func(b []byte) []byte { clear(b[lastFrame:]); return b }), "fails its checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := used(t)
			c.prepare(t, dir)
			before := files(t, dir)
			for range 2 { // a refusal keeps no lock
				_, err := Open(dir, "blue", "a")
				if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), dir) || strings.Contains(err.Error(), "\n") {
					t.Errorf("got %v, want one line with the directory and %q", err, c.want)
				}
			}
			if !bytes.Equal(before, files(t, dir)) {
				t.Error("the directory changed")
			}
		})
	}
}

func TestChangesUnderARunningNodeAreNamed(t *testing.T) {
	for want, happen := range map[string]mishap{
		"it was deleted":             remove(""),
		"caucus.log was deleted":     remove(logName),
		"caucus.db was deleted":      remove(identityName),
		"caucus.log was truncated":   truncate(logName, 0),
		"caucus.db was truncated":    truncate(identityName, 0),
		"caucus.log was replaced":    borrow(logName),
		"caucus.db was replaced":     borrow(identityName),
		"caucus.log was overwritten": flip(logName, 10),
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			dir := used(t)
			s := open(t, dir)
			must(t, s.Check())
			happen(t, dir)
			for _, err := range []error{s.Check(), s.Append(vote(3)), s.Append(&pb.Record{Snapshot: new(pb.Snapshot)}), s.Check()} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v", err)
				}
			}
		})
	}
}

func TestDirectoryStaysFlat(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	last := &pb.Record{Entries: []*pb.Entry{{Index: 1, Data: make([]byte, 100<<10)}}}
	for term := range uint64(60) {
		last.Entries[0].Term = term
		must(t, s.Append(last))
	}
	if size := len(files(t, dir)); size > minRoom+200<<10 {
		t.Errorf("the directory grew to %d bytes", size)
	}
	must(t, s.Close())
	same(t, open(t, dir).Load(), last)
}

func BenchmarkAppend(b *testing.B) {
	s := open(b, b.TempDir())
	record := &pb.Record{Entries: []*pb.Entry{{Index: 1, Data: make([]byte, 200)}}}
	for b.Loop() {
		must(b, s.Append(record))
	}
}

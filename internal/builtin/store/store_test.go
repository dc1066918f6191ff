package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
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
	return s
}

func contents(t testing.TB, dir string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, stateName))
	must(t, err)
	return data
}

// used returns a closed directory in which "old vote" and then "new vote" were saved.
func used(t testing.TB) string {
	dir := t.TempDir()
	s := open(t, dir)
	must(t, errors.Join(s.Save([]byte("old vote")), s.Save([]byte("new vote")), s.Close()))
	return dir
}

func TestIdentityAndStateOutliveRestarts(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	s := open(t, dir)
	id := s.ID()
	if id == 0 || s.State() != nil {
		t.Fatalf("a new directory has ID %d and state %q", id, s.State())
	}
	for _, state := range [][]byte{nil, []byte("vote"), bytes.Repeat([]byte("large"), 50_000)} {
		must(t, errors.Join(s.Save(state), s.Close()))
		if s = open(t, dir); s.ID() != id || !reflect.DeepEqual(s.State(), state) {
			t.Errorf("reopened with ID %d and %d bytes, want %d and %d", s.ID(), len(s.State()), id, len(state))
		}
	}
	must(t, errors.Join(s.Close(), os.RemoveAll(dir)))
	if s = open(t, dir); s.ID() == id {
		t.Error("a wiped directory kept its ID")
	}
	must(t, s.Close())
}

func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	s := open(t, dir)
	defer s.Close()
	if got := string(s.State()); got != "new vote" {
		t.Errorf("state is %q", got)
	}
}

func TestCrashDuringCreationLeavesNothingInTheWay(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, stateName+".new"), []byte("half"), 0o600))
	must(t, open(t, dir).Close())
}

func TestRefusalsNameTheCauseAndChangeNothing(t *testing.T) {
	edit := func(change func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			must(t, os.WriteFile(filepath.Join(dir, stateName), change(contents(t, dir)), 0o600))
		}
	}
	overwrite := func(r record, version uint32) func(*testing.T, string) {
		return func(t *testing.T, dir string) {
			db, err := openBolt(filepath.Join(dir, stateName), false)
			must(t, err)
			must(t, errors.Join(db.Update(func(tx *bbolt.Tx) error {
				return tx.Bucket([]byte(bucketName)).Put([]byte(recordKey), r.encode(version, minRecordSize))
			}), db.Close()))
		}
	}
	for name, c := range map[string]struct {
		prepare func(*testing.T, string)
		want    string
	}{
		"locked": {func(t *testing.T, dir string) {
			s := open(t, dir)
			t.Cleanup(func() { must(t, s.Close()) })
		}, "in use"},
		"empty":         {edit(func([]byte) []byte { return nil }), "cut short"},
		"truncated":     {edit(func(b []byte) []byte { return b[:3*pageSize] }), "cut short"},
		"first header":  {edit(func(b []byte) []byte { b[40]++; return b }), "header fails"},
		"second header": {edit(func(b []byte) []byte { b[pageSize+40]++; return b }), "header fails"},
		"state":         {edit(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("new vote"), []byte("now vote")) }), "record fails"},
		"newer":         {overwrite(record{}, 2), "upgrade caucus"},
		"other cluster": {overwrite(record{id: 1, cluster: "green", name: "a"}, 1), `cluster "green", not "blue"`},
		"other node":    {overwrite(record{id: 1, cluster: "blue", name: "b"}, 1), `node "b", not "a"`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := used(t)
			c.prepare(t, dir)
			before := contents(t, dir)
			for range 2 { // a refusal keeps no lock
				_, err := Open(dir, "blue", "a")
				if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") {
					t.Errorf("got %v, want one line with %q", err, c.want)
				}
			}
			if !bytes.Equal(before, contents(t, dir)) {
				t.Error("the file changed")
			}
		})
	}
}

func TestFileStaysFlat(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	defer s.Close()
	s.db.NoSync = true
	for i := range 2000 {
		must(t, s.Save(make([]byte, i*37%8000)))
	}
	if size := len(contents(t, dir)); size > 128<<10 {
		t.Errorf("the file grew to %d bytes", size)
	}
}

// FuzzDamage checks that damage anywhere is refused, or leaves the newest state.
func FuzzDamage(f *testing.F) {
	whole := contents(f, used(f))
	for page := range uint16(len(whole) / pageSize) {
		for at := uint16(0); at < 80; at += 4 {
			f.Add(page*pageSize+at, []byte{3})
		}
	}
	path := filepath.Join(f.TempDir(), stateName)
	f.Fuzz(func(t *testing.T, at uint16, flips []byte) {
		data := slices.Clone(whole)
		for i, flip := range flips {
			data[(int(at)+i)%len(data)] ^= flip
		}
		must(t, os.WriteFile(path, data, 0o600))
		if found, err := read(path); !errors.Is(err, errDamaged) && string(found.state) != "new vote" {
			t.Errorf("read %q, %v", found.state, err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(uint64(1), "blue", "a", []byte("vote"))
	f.Fuzz(func(t *testing.T, id uint64, cluster, name string, state []byte) {
		_, _ = decode(state) // must not panic
		got, err := decode(record{id | 1, cluster, name, state}.encode(formatVersion, 64))
		if err != nil || got.id != id|1 || got.cluster != cluster || got.name != name || !bytes.Equal(got.state, state) {
			t.Errorf("decoded %+v, %v", got, err)
		}
	})
}

func BenchmarkSave(b *testing.B) {
	s := open(b, b.TempDir())
	defer s.Close()
	state := make([]byte, 3000)
	for b.Loop() {
		must(b, s.Save(state))
	}
}

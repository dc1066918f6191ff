package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

const sectorSize = 512

// cachedFile is a file behind a page cache like Linux's. A power cut keeps any of the sectors that
// are dirty, and a failed sync marks them clean without having written them.
type cachedFile struct {
	file
	cache, disk []byte
	dirty       map[int]bool
	failSync    bool
	syncs       int
	beforeSync  func()
}

func newCachedFile(content []byte) *cachedFile {
	return &cachedFile{cache: content, disk: slices.Clone(content), dirty: map[int]bool{}, beforeSync: func() {}}
}

func (f *cachedFile) WriteAt(data []byte, offset int64) (int, error) {
	for sector := int(offset) / sectorSize; sector*sectorSize < int(offset)+len(data); sector++ {
		f.dirty[sector] = true
	}
	return copy(f.cache[offset:], data), nil
}

func (f *cachedFile) syncData() error {
	f.beforeSync()
	f.syncs++
	defer clear(f.dirty)
	if f.failSync {
		return syscall.EIO
	}
	f.disk = f.afterPowerCut(func() bool { return true })
	return nil
}

func (f *cachedFile) afterPowerCut(kept func() bool) []byte {
	image := slices.Clone(f.disk)
	for at := 0; at < len(image); at += sectorSize {
		if f.dirty[at/sectorSize] && kept() {
			copy(image[at:at+sectorSize], f.cache[at:])
		}
	}
	return image
}

// smallLog returns an empty log that is quick to copy.
func smallLog() (*logFile, *cachedFile) {
	h := header{id: 1, size: 32 << 10, synced: firstFrame}
	content := make([]byte, h.size)
	copy(content, h.encode())
	f := newCachedFile(content)
	return &logFile{file: f, header: h}, f
}

func TestAPowerCutLosesOnlyTheRecordBeingWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		log, f := smallLog()
		acknowledged := new(pb.Record)
		cutPower := func(allowed ...*pb.Record) {
			_, sum, err := decodeLog(f.afterPowerCut(func() bool { return rapid.Bool().Draw(t, "kept") }))
			if err != nil || !slices.ContainsFunc(allowed, func(r *pb.Record) bool { return proto.Equal(r, sum) }) {
				t.Fatalf("found %d entries and %v, after %d were acknowledged", len(sum.GetEntries()), err, len(acknowledged.Entries))
			}
		}
		for index := range rapid.Uint64Range(1, 8).Draw(t, "records") {
			record := &pb.Record{Entries: []*pb.Entry{{Index: index, Data: slices.Repeat([]byte{0xca}, rapid.IntRange(0, 2000).Draw(t, "size"))}}}
			next := proto.CloneOf(acknowledged)
			Fold(next, record)
			f.beforeSync = func() { cutPower(acknowledged, next) }
			if f.failSync = rapid.Bool().Draw(t, "fails"); f.failSync {
				if err := log.append(record); !errors.Is(err, syscall.EIO) {
					t.Fatalf("a failed sync gave %v", err)
				}
				cutPower(acknowledged, next)
			}
			f.failSync, f.syncs = false, 0
			if err := log.append(record); err != nil || f.syncs != 1 {
				t.Fatalf("an append gave %v after %d syncs", err, f.syncs)
			}
			acknowledged = next
			cutPower(acknowledged)
		}
	})
}

// obstruct makes writing the draft of a file fail, even for root, until the result is called.
func obstruct(t *testing.T, dir, name string) (repair func()) {
	draft := filepath.Join(dir, name+draftSuffix)
	must(t, os.MkdirAll(filepath.Join(draft, "full"), 0o700))
	return func() { must(t, os.RemoveAll(draft)) }
}

func TestAFailedSnapshotChangesNothingAndCanBeRepeated(t *testing.T) {
	dir := used(t)
	s, snapshot := open(t, dir), &pb.Record{Snapshot: &pb.Snapshot{Index: 4}}
	repair := obstruct(t, dir, logName)
	if s.Append(snapshot) == nil {
		t.Fatal("the append did not fail")
	}
	_, sum, err := s.readLog()
	must(t, errors.Join(err, s.Check()))
	same(t, sum, vote(2))
	repair()
	must(t, errors.Join(s.Append(snapshot), s.Close()))
	same(t, open(t, dir).Load(), snapshot)
}

type stalledFile struct {
	file
	entered, resume chan struct{}
}

func (f stalledFile) syncData() error {
	close(f.entered)
	<-f.resume
	return f.file.syncData()
}

func TestCheckDoesNotWaitForAStalledDisk(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	stalled, result := stalledFile{s.log.file, make(chan struct{}), make(chan struct{})}, make(chan error)
	s.log.file = stalled
	go func() { result <- s.Append(vote(1)) }()
	<-stalled.entered
	err := errors.Join(s.Check(), os.Remove(filepath.Join(dir, logName)))
	close(stalled.resume)
	if <-result == nil {
		t.Error("an append to a file that was deleted meanwhile counted as durable")
	}
	must(t, err)
}

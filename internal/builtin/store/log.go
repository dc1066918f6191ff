package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	pb "github.com/caucus/caucus/internal/builtin/builtinpb"
)

// minRoom is the least space that a new log file leaves for appends. It is filled with zeros at once,
// so that an append changes none of the file system's metadata, and cannot run out of space.
const minRoom = 1 << 20

// file is what the log needs of an [os.File]. Tests make it fail, and lose what was not synced.
type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	syncData() error
}

type osFile struct{ *os.File }

// logFile is a file of a fixed size, which is replaced when it is full.
type logFile struct {
	file   file
	header header
}

// createLog atomically replaces the log in dir by one that holds a single record. The caller must
// then sync the directory.
func createLog(dir string, id uint64, record *pb.Record) (*logFile, error) {
	frame, err := encodeFrame(id, firstFrame, record)
	if err != nil {
		return nil, err
	}
	end := int64(firstFrame + len(frame))
	h := header{id: id, synced: end, size: end + max(minRoom, end/2)}
	root, err := os.OpenRoot(dir) // on Windows, only a Root's files can be renamed while they are open
	if err != nil {
		return nil, err
	}
	defer root.Close()
	const draft = logName + draftSuffix
	f, err := root.OpenFile(draft, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	err = fill(f, h, frame)
	if err == nil {
		err = f.Sync()
	}
	if err == nil {
		err = root.Rename(draft, logName)
	}
	if err != nil {
		_, _ = f.Close(), root.Remove(draft) // or else the next try overwrites it
		return nil, err
	}
	return &logFile{file: osFile{f}, header: h}, nil
}

func fill(f *os.File, h header, frame []byte) error {
	// Large writes make Linux cache the file in large units, which each append would then dirty whole.
	zeros := make([]byte, 16<<10)
	for offset := h.synced; offset < h.size; offset += int64(len(zeros)) {
		if _, err := f.WriteAt(zeros[:min(int64(len(zeros)), h.size-offset)], offset); err != nil {
			return err
		}
	}
	if _, err := f.WriteAt(frame, firstFrame); err != nil {
		return err
	}
	_, err := f.WriteAt(h.encode(), 0)
	return err
}

var errFull = errors.New("the log file is full")

// append costs one sync. The header moves on only afterwards, so it never claims a frame that a crash
// could tear; it reaches the disk with the next append, or when the kernel writes it back. After a
// failure the next append writes to the same place, which makes the kernel try those pages again.
func (l *logFile) append(record *pb.Record) error {
	frame, err := encodeFrame(l.header.id, l.header.synced, record)
	if err != nil {
		return err
	}
	next := l.header
	if next.synced += int64(len(frame)); next.synced > next.size {
		return errFull
	}
	if _, err := l.file.WriteAt(frame, l.header.synced); err != nil {
		return err
	}
	if err := l.file.syncData(); err != nil {
		return err
	}
	if _, err := l.file.WriteAt(next.encode(), 0); err != nil {
		return err
	}
	l.header = next
	return nil
}

// sum folds the records that the file holds.
func (l *logFile) sum() (*pb.Record, error) {
	data := make([]byte, l.header.size)
	if _, err := l.file.ReadAt(data[:l.header.synced], 0); err != nil {
		return nil, err
	}
	_, sum, err := decodeLog(data)
	return sum, err
}

// check reports whether the log in dir is still this file, as it was last written.
func (l *logFile) check(dir string) error {
	opened, err := l.file.Stat()
	if err != nil {
		return err
	}
	if err := checkSame(filepath.Join(dir, logName), opened, l.header.size); err != nil {
		return err
	}
	found := make([]byte, headerSize)
	if _, err := l.file.ReadAt(found, 0); err != nil {
		return err
	}
	if !bytes.Equal(found, l.header.encode()) {
		return fmt.Errorf("%s was overwritten", logName)
	}
	return nil
}

func checkSame(path string, known fs.FileInfo, size int64) error {
	switch found, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s was deleted", filepath.Base(path))
	case err != nil:
		return err
	case !os.SameFile(found, known):
		return fmt.Errorf("%s was replaced", filepath.Base(path))
	case found.Size() < size:
		return fmt.Errorf("%s was truncated", filepath.Base(path))
	}
	return nil
}

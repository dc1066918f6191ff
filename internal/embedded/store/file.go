package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
)

const (
	bucketName = "node"
	recordKey  = "record"
	// minRecordSize is too large for bbolt to inline, so the bucket has a page that can be checked.
	minRecordSize = pageSize / 2
)

func openBolt(path string, readOnly bool) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		ReadOnly:       readOnly,
		PageSize:       pageSize,
		NoFreelistSync: true, // one page fewer in each save
		NoStatistics:   true,
		Timeout:        time.Second, // a process forked just now may share the last lock until it execs
	})
}

// read returns the record in the file at path, which it trusts in nothing and does not change.
func read(path string) (found record, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return record{}, err
	}
	if err := pages(raw).checkMeta(); err != nil {
		return record{}, err
	}
	db, err := openBolt(path, true)
	if err != nil {
		return record{}, err
	}
	defer db.Close()
	// bbolt follows offsets in mapped pages without checking them.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = damaged("a page is corrupt")
		}
	}()
	err = db.View(func(tx *bbolt.Tx) error {
		if !pages(raw).isLeaf(uint64(tx.Cursor().Bucket().Root())) {
			return damaged("its root page is corrupt")
		}
		bucket := tx.Bucket([]byte(bucketName))
		if bucket == nil || !pages(raw).isLeaf(uint64(bucket.Root())) {
			return damaged("its record is missing")
		}
		found, err = decode(bucket.Get([]byte(recordKey)))
		return err
	})
	return found, err
}

func write(db *bbolt.DB, r record) error {
	return db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketName))
		if err != nil {
			return err
		}
		return bucket.Put([]byte(recordKey), r.encode(formatVersion, minRecordSize))
	})
}

// replace puts a new file that holds r at path, in one step, and opens it. So a crash leaves no
// half-made file, and no save builds on pages that read had no means to check.
func replace(path string, r record) (*bbolt.DB, error) {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := openBolt(draft, false)
	if err == nil {
		err = errors.Join(write(db, r), db.Close())
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // or else the next start removes it
		return nil, err
	}
	if err := syncDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return openBolt(path, false)
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call; NTFS logs the rename ahead of the next save
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

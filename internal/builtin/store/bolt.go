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

// The identity is the one record of a bbolt file, because that is where every release looks for it.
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
		NoFreelistSync: true, // it is written once
		NoStatistics:   true,
		Timeout:        time.Second, // a process forked just now may share the last lock until it execs
	})
}

// readIdentity returns the identity in the file at path, which it trusts in nothing and does not change.
func readIdentity(path string) (found identity, err error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return identity{}, err
	}
	if err := pages(raw).checkMeta(); err != nil {
		return identity{}, err
	}
	db, err := openBolt(path, true)
	if err != nil {
		return identity{}, err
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
			return damaged("its identity is missing")
		}
		found, err = decodeIdentity(bucket.Get([]byte(recordKey)))
		return err
	})
	return found, err
}

// writeIdentity puts a new file at path in one step, so that a crash leaves no half-made one.
func writeIdentity(path string, owner identity) error {
	draft := path + draftSuffix
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openBolt(draft, false)
	if err == nil {
		err = errors.Join(db.Update(func(tx *bbolt.Tx) error {
			bucket, err := tx.CreateBucket([]byte(bucketName))
			if err != nil {
				return err
			}
			return bucket.Put([]byte(recordKey), owner.encode(minRecordSize))
		}), db.Close())
	}
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // or else the next try removes it
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call; NTFS logs the rename ahead of the next write
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

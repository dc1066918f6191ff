package report

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile saves what render writes. If anything fails, a file already at path is left as it was.
func WriteFile(path string, render func(io.Writer) error) error {
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return fmt.Errorf("cannot make %s: %w", path, err)
	}
	if err := replace(path, content.Bytes()); err != nil {
		if failed, ok := errors.AsType[*fs.PathError](err); ok {
			err = failed.Err // its path may be the draft's, which means nothing to the user
		}
		return fmt.Errorf("cannot write %s: %w; choose another path", path, err)
	}
	return nil
}

func replace(path string, content []byte) error {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() { // renaming over a pipe or a device would remove it
			return os.WriteFile(path, content, mode)
		}
		mode = old.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft := filepath.Join(filepath.Dir(path), ".caucus-"+rand.Text())
	err := os.WriteFile(draft, content, mode)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
	}
	return err
}

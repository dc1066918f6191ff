package report

import (
	"bufio"
	"cmp"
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
	err := replace(path, render)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		// Its path may be the draft's, which means nothing to the user.
		return fmt.Errorf("cannot write %s: %w; choose another path", path, failed.Err)
	} else if err != nil {
		return fmt.Errorf("cannot make %s: %w", path, err)
	}
	return nil
}

func replace(path string, render func(io.Writer) error) error {
	mode := fs.FileMode(0o666)
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() { // renaming over a pipe or a device would remove it
			return write(path, mode, render)
		}
		mode = old.Mode().Perm()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
	}
	draft := filepath.Join(filepath.Dir(path), ".caucus-"+rand.Text())
	err := write(draft, mode, render)
	if err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
	}
	return err
}

func write(path string, mode fs.FileMode, render func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	return cmp.Or(render(out), out.Flush(), file.Close())
}

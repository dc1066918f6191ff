package tree

import (
	"errors"
	"runtime"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caucus/caucus/internal/job/cpu"
	"github.com/caucus/caucus/internal/testkit/testserver"
)

// A process can have only one forest.
var onlyForest = sync.OnceValues(func() (*Forest, error) {
	runtime.GOMAXPROCS(4) // a hung fork keeps one
	return NewForest(cpu.Class{})
})

func newTree(t *testing.T) *Tree {
	t.Helper()
	forest, err := onlyForest()
	if err != nil {
		t.Fatal(err)
	}
	return forest.NewTree()
}

func TestStruckTreeDoesNotStart(t *testing.T) {
	tree := newTree(t)
	tree.Strike()
	if err := tree.Start(Command{Path: "/bin/sh", Args: []string{"sh"}}, nil); !errors.Is(err, syscall.ECANCELED) {
		t.Errorf("got %v", err)
	}
}

func TestStrikeDuringASlowStartIsNotLost(t *testing.T) {
	tree, script := newTree(t), testserver.NewHungScript(t, "exec sleep 30")
	started := make(chan error, 1)
	go func() { started <- tree.Start(Command{Path: script.Path, Args: []string{"hung"}}, nil) }()
	for len(started) == 0 && !script.Awaited() {
		time.Sleep(2 * time.Millisecond)
	}
	tree.Strike()
	if err := errors.Join(script.Release(), <-started); err != nil {
		t.Fatal(err)
	}
	if <-tree.Gone(); tree.Exit().Status != 128+int(syscall.SIGKILL) {
		t.Errorf("got %+v", tree.Exit())
	}
}

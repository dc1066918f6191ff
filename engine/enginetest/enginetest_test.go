package enginetest_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/caucus/caucus/engine"
	"github.com/caucus/caucus/engine/enginetest"
)

func TestMemory(t *testing.T) { enginetest.Run(t, new(engine.Memory)) }

func TestMemoryThatConfirms(t *testing.T) { enginetest.Run(t, &engine.Memory{Confirms: true}) }

// incomparable is an engine whose stores cannot be the keys of a map.
type incomparable struct {
	engine.Store
	memory *engine.Memory
	_      []byte
}

func (i incomparable) Open(cluster string) (engine.Store, error) {
	store, err := i.memory.Open(cluster)
	return incomparable{Store: store}, err
}

func TestStoresNeedNotBeComparable(t *testing.T) {
	enginetest.Run(t, incomparable{memory: new(engine.Memory)})
}

// faulty is an engine in memory with the named fault.
type faulty struct {
	engine.Confirmer
	memory *engine.Memory
	fault  string
}

func (f faulty) Open(cluster string) (engine.Store, error) {
	if f.fault == "clusters share a prefix" {
		cluster, _, _ = strings.Cut(cluster, ".")
	}
	store, err := f.memory.Open(cluster)
	f.Confirmer = store.(engine.Confirmer)
	return f, err
}

func (f faulty) Swap(ctx context.Context, old, next engine.Record) (engine.Record, error) {
	current, _ := f.Read(ctx, old.Name)
	switch {
	case f.fault == "a swap does not compare", f.fault == "a swap revives a deleted record" && current.State == engine.Missing:
		old = current
	case f.fault == "data must be text":
		next.Data = []byte(strings.ToValidUTF8(string(next.Data), "?"))
	}
	return f.Confirmer.Swap(ctx, old, next)
}

func (f faulty) Confirm(ctx context.Context, record engine.Record) error {
	if f.fault == "a confirmation does not compare" {
		return nil
	}
	return f.Confirmer.Confirm(ctx, record)
}

func (f faulty) Watch(ctx context.Context, scope engine.Scope, see func(engine.Update)) error {
	if f.fault == "a watch ignores its scope" {
		scope = engine.All
	}
	return f.Confirmer.Watch(ctx, scope, see)
}

// The suite runs in a child process, since it is meant to fail.
func TestTheSuiteCatchesFaults(t *testing.T) {
	const variable = "ENGINETEST_FAULT"
	if fault := os.Getenv(variable); fault != "" {
		enginetest.Run(t, faulty{memory: &engine.Memory{Confirms: true}, fault: fault})
		return
	}
	for fault, test := range map[string]string{
		"clusters share a prefix":         "NamesAreDistinct",
		"a swap does not compare":         "SwapOnlyTheLatest",
		"a swap revives a deleted record": "DeleteOnlyTheLatest",
		"data must be text":               "DataIsOpaque",
		"a confirmation does not compare": "ConfirmOnlyTheLatest",
		"a watch ignores its scope":       "WatchKeepsToItsScope",
	} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name()+"/"+test)
		child.Env = append(os.Environ(), variable+"="+fault)
		output, err := child.CombinedOutput()
		if _, failed := errors.AsType[*exec.ExitError](err); !failed || !strings.Contains(string(output), "FAIL: "+t.Name()+"/"+test) {
			t.Errorf("%s does not notice that %s: %v\n%s", test, fault, err, output)
		}
	}
}

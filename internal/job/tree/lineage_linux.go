package tree

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// lineage tells which tree each child of this process belongs to.
//
// Every tree's orphans come to the one subreaper, and the kernel does not say from where. So each
// tree carries a mark: a huge soft RLIMIT_LOCKS of its own. Linux stopped enforcing that limit in
// 2.4.25. It survives fork, exec, setsid and a change of user, anyone may read it, and setting it
// takes no privilege.
type lineage struct {
	last   uint64
	byMark map[uint64]*Tree
	marks  map[*Tree]uint64
	owners map[int]*Tree // of children, with nil for one of unknown origin
}

// begin marks the process that is forked next, and all its descendants, as t's.
func (l *lineage) begin(t *Tree) {
	if l.byMark == nil {
		// A random start keeps the marks of nested guards apart.
		*l = lineage{1<<61 + rand.Uint64N(1<<60), map[uint64]*Tree{}, map[*Tree]uint64{}, map[int]*Tree{}}
	}
	l.last++
	l.byMark[l.last], l.marks[t] = t, l.last
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = l.last
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit) // under a hard limit, orphans are of unknown origin
	}
}

func (l *lineage) end(t *Tree) {
	delete(l.byMark, l.marks[t])
	delete(l.marks, t)
}

func (l *lineage) claim(pid int, t *Tree) { l.owners[pid] = t }

func (l *lineage) forget(pid int) { delete(l.owners, pid) }

func (l *lineage) list(childless bool) offspring {
	if childless {
		return nil
	}
	found := offspring{}
	for _, pid := range children(os.Getpid()) {
		owner, known := l.owners[pid]
		if _, alive := l.marks[owner]; !known || owner != nil && !alive { // a failed fork is reaped unseen, and its ID reused
			owner = l.byMark[markOf(pid)]
			l.owners[pid] = owner
		}
		found[owner] = append(found[owner], pid)
	}
	return found
}

func markOf(pid int) (mark uint64) {
	limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", pid))
	_, line, _ := strings.Cut(string(limits), "Max file locks")
	_, _ = fmt.Sscan(line, &mark) // "unlimited" is no mark
	return mark
}

// offspring is the children of this process, by tree.
type offspring map[*Tree][]int

// of counts a child of unknown origin as every working tree's, so that it outlives no term.
func (o offspring) of(t *Tree) []int {
	if t.check {
		return slices.Clone(o[t])
	}
	return slices.Concat(o[t], o[nil])
}

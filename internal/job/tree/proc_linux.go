package tree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
)

// withDescendants lists parents before their children.
func withDescendants(found []int) []int {
	childrenOf := childLister()
	for i := 0; i < len(found); i++ {
		found = append(found, childrenOf(found[i])...)
	}
	return found
}

func children(pid int) []int { return childLister()(pid) }

// childLister prefers the kernel's lists, whose cost does not grow with the host's other processes.
// A kernel may be built without them.
func childLister() func(pid int) []int {
	if _, err := os.Stat("/proc/thread-self/children"); err == nil {
		return listedChildren
	}
	byParent := scanParents()
	return func(pid int) []int {
		found := byParent[pid]
		delete(byParent, pid) // a reused ID must not close a loop
		return found
	}
}

func listedChildren(pid int) (found []int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // what has ended has no children
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil && child > 0 {
				found = append(found, child)
			}
		}
	}
	return found
}

func scanParents() map[int][]int {
	byParent := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if _, parent, err := stateOf(pid); err == nil {
			byParent[parent] = append(byParent[parent], pid)
		}
	}
	return byParent
}

func stateOf(pid int) (state string, parent int, err error) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:] // the name may hold anything
	_, err = fmt.Sscan(string(afterName), &state, &parent)
	return state, parent, err
}

func isZombie(pid int) bool {
	state, _, _ := stateOf(pid)
	return state == "Z"
}

func residentBytes(pid int) int64 {
	statm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident int64
	_, _ = fmt.Sscan(string(statm), &size, &resident) // what has ended holds nothing
	return resident * int64(os.Getpagesize())
}

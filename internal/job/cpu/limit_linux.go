package cpu

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// turnCost is how much processor time a cgroup may spend before a given thread of it has run.
	// Priority does not guarantee the first turn after a throttle, and a busy process that gets a turn
	// keeps it until the next tick, so a small quota has only one or two turns in a period. Most waits
	// cost under 30 ms, and the longest seen cost 110 ms.
	turnCost = 200 * time.Millisecond
	maxStall = 20 * time.Second
)

// Stall returns how long the CPU limit on this process's cgroup may keep a thread waiting, or 0 if
// there is no limit that the cgroup could reach. It is a whole number of the limit's periods.
var Stall = sync.OnceValue(func() time.Duration { return stall(os.DirFS("/"), runtime.NumCPU()) })

func stall(root fs.FS, cpus int) (longest time.Duration) {
	read := func(name string) string {
		data, _ := fs.ReadFile(root, name) // most of these files exist in only one version of cgroups
		return string(data)
	}
	for line := range strings.Lines(read("proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		// Any ancestor may hold the limit. A container often sees its own cgroup as the root.
		for group := path.Join("/", fields[2]); ; group = path.Dir(group) {
			dir := path.Join("sys/fs/cgroup", fields[1], group)
			var quota, period int64
			limit := read(dir+"/cpu.max") + read(dir+"/cpu.cfs_quota_us") + read(dir+"/cpu.cfs_period_us")
			if _, err := fmt.Sscan(limit, &quota, &period); err == nil && quota > 0 && quota < period*int64(cpus) {
				periods := (turnCost.Microseconds() + quota - 1) / quota
				longest = max(longest, min(time.Duration(periods*period)*time.Microsecond, maxStall))
			}
			if group == "/" {
				break
			}
		}
	}
	return longest
}

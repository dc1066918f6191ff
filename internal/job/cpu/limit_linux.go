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

// ThrottlePeriod returns the period of the CPU limit on this process's cgroup, or 0 if there is no
// limit that it could reach. A cgroup that has spent its quota runs nothing until the period ends.
var ThrottlePeriod = sync.OnceValue(func() time.Duration { return throttlePeriod(os.DirFS("/"), runtime.NumCPU()) })

func throttlePeriod(root fs.FS, cpus int) (longest time.Duration) {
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
				longest = max(longest, time.Duration(period)*time.Microsecond)
			}
			if group == "/" {
				break
			}
		}
	}
	return longest
}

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

var ownLimit = sync.OnceValue(func() Limit { return readLimit(os.DirFS("/"), runtime.NumCPU()) })

// readLimit returns the limit that stalls this process longest, of those that it could reach.
func readLimit(root fs.FS, processors int) (worst Limit) {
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
			var quota, period time.Duration // in microseconds
			text := read(dir+"/cpu.max") + read(dir+"/cpu.cfs_quota_us") + read(dir+"/cpu.cfs_period_us")
			if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 {
				limit := Limit{Quota: quota * time.Microsecond, Period: period * time.Microsecond, Processors: processors}
				if limit.Burst() < limit.Period && limit.Stall() > worst.Stall() {
					worst = limit
				}
			}
			if group == "/" {
				break
			}
		}
	}
	return worst
}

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
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var ownLimit = sync.OnceValue(func() Limit {
	var tick unix.Timespec
	_ = unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick) // Linux always has this clock, which moves once a tick
	return readLimit(os.DirFS("/"), runtime.NumCPU(), time.Duration(tick.Nano()))
})

// readLimit returns the limit that stalls this process longest, of those that it could reach.
func readLimit(root fs.FS, processors int, tick time.Duration) (worst Limit) {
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
			var quota, period int64 // in microseconds
			text := read(dir+"/cpu.max") + read(dir+"/cpu.cfs_quota_us") + read(dir+"/cpu.cfs_period_us")
			if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 {
				limit := Limit{
					Quota: time.Duration(quota) * time.Microsecond, Period: time.Duration(period) * time.Microsecond,
					Processors: processors, Tick: tick, Cgroup: inode(root, dir),
				}
				// A quota of exactly these processors is within reach, since others in the cgroup may use more.
				if limit.Burst() <= limit.Period && limit.Stall() > worst.Stall() {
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

func inode(root fs.FS, name string) uint64 {
	if info, err := fs.Stat(root, name); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return stat.Ino
		}
	}
	return 0
}

package cpu

import (
	"testing"
	"testing/fstest"
	"time"
)

func TestStall(t *testing.T) {
	for name, c := range map[string]struct {
		cgroup string
		files  map[string]string
		want   time.Duration
	}{
		"no cgroups":         {},
		"v2, no limit":       {"0::/a\n", map[string]string{"a/cpu.max": "max 100000\n"}, 0},
		"v2, in a container": {"0::/\n", map[string]string{"cpu.max": "10000 100000\n"}, 2 * time.Second},
		"v2, on an ancestor": {"0::/a/b\n", map[string]string{"a/b/cpu.max": "max 100000\n", "a/cpu.max": "150000 250000\n"}, 500 * time.Millisecond},
		"v2, out of reach":   {"0::/\n", map[string]string{"cpu.max": "400100 100000\n"}, 0},
		"v2, all processors": {"0::/\n", map[string]string{"cpu.max": "400000 100000\n"}, 100 * time.Millisecond},
		"v1, no limit":       {"1:cpu:/\n", map[string]string{"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0},
		"v1, in a container": {
			"3:cpuset:/docker/x\n2:cpu,cpuacct:/docker/x\n0::/\n",
			map[string]string{"cpu,cpuacct/cpu.cfs_quota_us": "10000\n", "cpu,cpuacct/cpu.cfs_period_us": "50000\n"}, time.Second,
		},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}}
		for file, text := range c.files {
			root["sys/fs/cgroup/"+file] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readLimit(root, 4, 4*time.Millisecond).Stall(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestStallCoversEveryProcessorsOverdraft(t *testing.T) {
	limit := Limit{Quota: 100 * time.Millisecond, Period: 100 * time.Millisecond, Processors: 128, Tick: 4 * time.Millisecond}
	if got, want := limit.Stall(), 600*time.Millisecond; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

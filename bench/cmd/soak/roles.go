//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/caucus/caucus/bench/internal/netlab"
	"github.com/caucus/caucus/bench/internal/soak/oracle"
)

const (
	port = 7420
	// These files are in the soak's directory, where every process runs.
	caucusProgram  = "bin/caucus"
	jobProgram     = "bin/job"
	replicaProgram = "bin/replica"
	secretFile     = "secret"
	crontabFile    = "crontab"
	recordsFile    = "records.jsonl"

	cronJobs = 4
)

// role is what one host runs. Its index among the roles is its address.
type role struct {
	name   string
	argv   []string
	member bool
	// spared hosts are paused and cut off but not killed, so that a leak would add up.
	spared bool
	// guarded hosts have a guard process.
	guarded bool
	// election is what the host stands in, or one such election.
	election string
	shards   int
}

func dataDir(host string) string { return host + ".data" }

func addresses(members int) (list []string) {
	for i := range members {
		list = append(list, fmt.Sprint(netlab.Addr(i), ":", port))
	}
	return list
}

// roles lists the members, and then the clients.
func roles(members int) (all []role) {
	var peers []string
	for i, address := range addresses(members) {
		peers = append(peers, fmt.Sprintf("member%d=%s", i+1, address))
	}
	// The job often ignores SIGTERM, and the default grace would leave little time for faults.
	grace, job := []string{"--grace", "500ms"}, []string{"--", jobProgram, recordsFile}
	for i := range members {
		r := role{name: fmt.Sprint("member", i+1), member: true, spared: i == 0}
		flags := []string{"--name", r.name, "--secret-file", secretFile, "--peers", strings.Join(peers, ","), "--data-dir", dataDir(r.name)}
		if r.argv = slices.Concat([]string{caucusProgram, "serve"}, flags); i > 0 {
			r.argv, r.election, r.guarded = slices.Concat([]string{caucusProgram, "run"}, flags, grace, job), "default", true
		}
		all = append(all, r)
	}

	clients := func(count int, kind role, program []string, rest ...string) {
		for i := range count {
			r := kind
			r.name, r.spared, r.guarded = fmt.Sprint(kind.name, i+1), kind.spared && i == 0, true
			r.argv = slices.Concat(program, []string{"--name", r.name, "--secret-file", secretFile, "--join", strings.Join(addresses(members), ",")})
			if r.shards > 0 {
				r.argv = append(r.argv, "--shards", strconv.Itoa(r.shards))
			}
			r.argv = append(r.argv, rest...)
			all = append(all, r)
		}
	}
	run := slices.Concat([]string{caucusProgram, "run"}, grace)
	clients(2, role{name: "billing", election: "billing"}, run, slices.Concat([]string{"--election", "billing"}, job)...)
	clients(2, role{name: "orders", election: "orders", shards: 4, spared: true}, run, slices.Concat([]string{"--election", "orders"}, job)...)
	clients(3, role{name: "library", election: "ledger", shards: 9, spared: true}, []string{replicaProgram}, "--election", "ledger", recordsFile)
	clients(2, role{name: "cron", election: "cron:job0", spared: true}, slices.Concat([]string{caucusProgram, "cron"}, grace), crontabFile)
	return all
}

func crontab() string {
	var text strings.Builder
	for i := range cronJobs {
		fmt.Fprintf(&text, "# name: job%d\n@every %v exec %s %s\n", i, oracle.TickInterval, jobProgram, recordsFile)
	}
	return text.String()
}

// shardNames lists every shard that should have an owner, as the work names it.
func shardNames(roles []role) (names []string) {
	for _, r := range roles {
		if r.election != "" && r.shards == 0 {
			names = append(names, r.election)
		}
		for shard := range r.shards {
			names = append(names, fmt.Sprint(r.election, "/", shard))
		}
	}
	for i := range cronJobs {
		names = append(names, fmt.Sprint("cron:job", i))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

//go:build linux

package main

import (
	"math/rand/v2"
	"time"
)

const (
	// A round is a storm of faults and then a calm spell, and takes about a minute.
	stormTime = 42 * time.Second
	calmTime  = 15 * time.Second
	meanGap   = 2 * time.Second
	// Two faults in three may outlast a lease. The rest are brief enough to be ridden out.
	longestFault = 6 * time.Second
	briefFault   = 700 * time.Millisecond
)

// fault is one planned fault.
type fault struct {
	kind     kind
	hosts    []int
	at, span time.Duration // from the start of the round
	seed     uint64        // for the choices that its kind makes
}

// plan draws one round's faults. Only an early round may restart the spared member.
func plan(random *rand.Rand, roles []role, early bool) (faults []fault) {
	var weighted []kind
	for _, k := range kinds {
		for range k.weight {
			weighted = append(weighted, k)
		}
	}
	for at := time.Duration(0); at < stormTime; at += time.Duration(random.ExpFloat64() * float64(meanGap)) {
		f := fault{kind: weighted[random.IntN(len(weighted))], at: at, seed: random.Uint64()}
		longest := []time.Duration{briefFault, longestFault, longestFault}[random.IntN(3)]
		f.span = time.Duration(random.Int64N(int64(longest)))
		for i, r := range roles {
			if f.kind.target.includes(r, early) {
				f.hosts = append(f.hosts, i)
			}
		}
		if f.kind.target != allMembers && len(f.hosts) > 0 {
			f.hosts = []int{f.hosts[random.IntN(len(f.hosts))]}
		}
		faults = append(faults, f)
	}
	return faults
}

func (t target) includes(r role, early bool) bool {
	switch t {
	case mortalHost:
		return !r.spared
	case guardedHost:
		return !r.spared && r.guarded
	case candidate:
		return r.election != ""
	case allMembers:
		return r.member && (early || !r.spared)
	default:
		return t == anyHost
	}
}

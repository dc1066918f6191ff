package web

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/election"
)

const noShard = -1

// subject is the election, and perhaps the shard, that a request is about.
type subject struct {
	election string
	named    bool // the request named the election
	shard    int  // or noShard
	shards   int  // how many the election has; 0 if that is not known
}

func (a subject) isDefault() bool { return a.election == caucus.DefaultElection && a.shard <= 0 }

func (s *server) subjectOf(r *http.Request) (subject, error) {
	if r.URL.RawQuery == "" {
		return s.own, nil
	}
	// Request.Query would drop a broken pair, and the answer would then be about another election.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return subject{}, unreadable(err)
	}
	return s.subjectIn(query)
}

func (s *server) subjectIn(query url.Values) (about subject, err error) {
	about = s.own
	if len(query["election"]) > 1 || len(query["shard"]) > 1 {
		return about, badRequest("give at most one election and one shard")
	}
	if about.named = query.Has("election"); about.named {
		about.election = strings.Clone(query.Get("election")) // or keeping it would keep the whole request line
		if err := caucus.CheckElection(about.election, 1); err != nil {
			return about, badRequest("%w", err)
		}
	}
	if about.election != s.own.election || about.named && !s.hasElection {
		if s.full == nil {
			return about, badRequest("this node has only the default election")
		}
		about.shards = s.countShards(about.election)
	}
	if !query.Has("shard") {
		return about, nil
	}
	text := query.Get("shard")
	if about.shard, err = strconv.Atoi(text); err != nil {
		return about, badRequest("shard %.40q is not a number", text)
	}
	if count := cmp.Or(about.shards, election.MaxShards); about.shard < 0 || about.shard >= count {
		return about, about.noSuchShard(count)
	}
	return about, nil
}

func unreadable(err error) error { return badRequest("cannot read the query: %.200v", err) }

func (a subject) noSuchShard(count int) error {
	return badRequest("election %s has no shard %d; give a number from 0 to %d", a.election, a.shard, count-1)
}

func (s *server) countShards(name string) int {
	listed := s.localStatus().Elections
	if i, found := slices.BinarySearchFunc(listed, name, func(e caucus.ElectionStatus, name string) int { return cmp.Compare(e.Name, name) }); found {
		return listed[i].Shards
	}
	return 0
}

const (
	// A node follows each election that it is asked about, for up to nameLifetime after the last question.
	// That costs it memory, and its members or its engine's server some work.
	maxNames     = 4096
	nameLifetime = 2 * time.Minute
)

// names are the elections that requests have lately made the node follow.
type names struct {
	mu    sync.Mutex
	asked map[string]time.Time
	swept time.Time
}

// admit must precede any call that makes the node follow an election.
func (s *server) admit(about subject) error {
	if about.election == s.own.election {
		return nil
	}
	n, now := &s.names, time.Now()
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.swept) >= time.Second {
		n.swept = now
		maps.DeleteFunc(n.asked, func(_ string, asked time.Time) bool { return now.Sub(asked) > nameLifetime })
	}
	if n.asked == nil {
		n.asked = map[string]time.Time{}
	}
	if _, known := n.asked[about.election]; !known && len(n.asked) >= maxNames {
		return tooMany("this node has been asked about %d other elections in the last %.0f s; ask again later", maxNames, nameLifetime.Seconds())
	}
	n.asked[about.election] = now
	return nil
}

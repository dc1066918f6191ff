package web

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/caucus/caucus"
)

const (
	// questionsPerSecond bounds the new statuses and histories of elections other than the node's own.
	questionsPerSecond = 20
	// historyTime is how long the members have to give the history.
	historyTime = 2 * time.Second
	// allElections stands for a name in a request for the history.
	allElections = "*"
)

var errTooManyQuestions = tooMany("this node describes at most %d other elections a second; ask again later", questionsPerSecond)

// allowance returns the limit on new answers about an election, if it has one.
func (s *server) allowance(name string) func() bool {
	if name == "" || name == s.own.election {
		return nil
	}
	return s.questions.Allow
}

// version changes with the leader of the node's own election, so that no status lags behind that.
func (s *server) version() uint64 {
	if s.own.shards > 1 {
		return 0
	}
	return s.leader(s.own).Token
}

// statusName is the name to ask a status by. Only a status that is asked for by name lists the owners.
func (a subject) statusName() string {
	if a.election == caucus.DefaultElection && !a.named && a.shard == noShard && a.shards == 1 {
		return ""
	}
	return a.election
}

// localStatus is about the node's own election, and asks no other node.
func (s *server) localStatus() caucus.Status {
	if s.full == nil {
		status, _ := s.status("")
		return status.Status
	}
	status, _ := s.local.get("", s.version(), nil, func() caucus.Status { return s.full.LocalStatus(s.own.statusName()) })
	return status
}

type encodedStatus struct {
	caucus.Status
	encoded func() ([]byte, error)
}

func (s *server) status(name string) (encodedStatus, bool) {
	return s.statuses.get(name, s.version(), s.allowance(name), func() encodedStatus {
		take := s.node.Status
		if name != "" && s.full != nil {
			take = s.full.Election(name).Status
		}
		status := take()
		return encodedStatus{status, sync.OnceValues(func() ([]byte, error) { return encode(status) })}
	})
}

func (s *server) serveStatus(w http.ResponseWriter, r *http.Request) error {
	about, err := s.subjectOf(r)
	if err == nil {
		err = s.admit(about)
	}
	if err != nil {
		return err
	}
	status, ok := s.status(about.statusName())
	if !ok {
		return errTooManyQuestions
	}
	if about.shard == noShard || len(status.Owners) == 0 {
		return send(w, status.encoded)
	}
	if about.shard >= len(status.Owners) {
		return about.noSuchShard(len(status.Owners))
	}
	one, owner := status.Status, status.Owners[about.shard]
	one.Owners, one.Leader, one.Token, one.Advertise, one.Pin = []caucus.ShardStatus{owner}, owner.Leader, owner.Token, owner.Advertise, owner.Pin
	return send(w, func() ([]byte, error) { return encode(one) })
}

type history struct {
	caucus.History
	err error
}

func (s *server) serveHistory(w http.ResponseWriter, r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return unreadable(err)
	}
	all := query.Get("election") == allElections || !query.Has("election") && !s.hasElection
	if all {
		query.Del("election")
	}
	about, err := s.subjectIn(query)
	if all {
		about.election = ""
	} else if err == nil {
		err = s.admit(about)
	}
	if err != nil {
		return err
	}
	recent, ok := s.histories.get(about.election, s.version(), s.allowance(about.election), func() history { return s.history(about.election) })
	if !ok {
		return errTooManyQuestions
	}
	if recent.err != nil {
		return recent.err
	}
	terms := recent.Terms
	if about.shard != noShard {
		terms = slices.DeleteFunc(slices.Clone(terms), func(term caucus.TermRecord) bool { return term.Shard != about.shard })
	}
	if text := query.Get("last"); query.Has("last") {
		last, err := strconv.Atoi(text)
		if err != nil || last < 1 {
			return badRequest("last is %.40q; give how many of the latest terms to list", text)
		}
		terms = terms[max(0, len(terms)-last):]
	}
	return send(w, func() ([]byte, error) { return encode(caucus.History{Terms: terms}) })
}

// history is shared among requests, so none of their contexts may end it.
func (s *server) history(name string) (h history) {
	if s.full == nil {
		return history{err: badRequest("this node has no history; its status lists its terms")}
	}
	ctx, cancel := context.WithTimeout(context.Background(), historyTime)
	defer cancel()
	client := s.full.Client()
	client.Election = name
	h.History, h.err = client.History(ctx)
	return h
}

func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(text, '\n'), err
}

func send(w http.ResponseWriter, encoded func() ([]byte, error)) error {
	text, err := encoded()
	if err == nil {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	}
	return err
}

package web

import (
	"encoding/json"
	"net/http"

	"github.com/caucus/caucus"
)

// holder names a term in JSON. The leader and the token are null when there is no leader.
type holder struct {
	Leader    *string `json:"leader"`
	Token     *uint64 `json:"token"`
	Advertise string  `json:"advertise,omitempty"`
	Election  string  `json:"election,omitempty"`
	Shard     *int    `json:"shard,omitempty"`
}

// holder names the election unless it is the default one, and the shard if one was asked for.
func (a subject) holder(leadership caucus.Leadership) (h holder) {
	if leadership.Leader != "" {
		h = holder{Leader: new(leadership.Leader), Token: new(leadership.Token), Advertise: leadership.Advertise}
	}
	if a.election != caucus.DefaultElection {
		h.Election = a.election
	}
	if a.shard != noShard {
		h.Shard = new(a.shard)
	}
	return h
}

// serveLeader says 200 only with a reservation, so that the lead cannot pass on, even by a
// planned handover, within the time that the answer vouches for.
func (s *server) serveLeader(w http.ResponseWriter, r *http.Request) error {
	about, err := s.subjectOf(r)
	if err != nil {
		return err
	}
	if about.shards > 1 && about.shard == noShard {
		return badRequest("election %s has %d shards; add shard=N to the query", about.election, about.shards)
	}
	var answer struct {
		holder
		ValidFor int64 `json:"valid_for_ms"`
	}
	term := s.term(about)
	if term != nil {
		answer.ValidFor = term.Reserve().Milliseconds()
	}
	code := http.StatusOK
	if answer.ValidFor > 0 {
		answer.holder = about.holder(caucus.Leadership{Leader: s.node.Name(), Token: term.Token(), Advertise: s.advertise})
	} else if err := s.admit(about); err != nil {
		return err
	} else {
		code, answer.holder = http.StatusServiceUnavailable, about.holder(s.leader(about))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(answer)
	return nil
}

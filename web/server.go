package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/time/rate"

	"github.com/caucus/caucus"
)

// fullNode is what a [*caucus.Node] has beyond a Node.
type fullNode interface {
	Election(name string) *caucus.Election
	Shards(name string, count int) *caucus.Shards
	LocalStatus(election string) caucus.Status
	Advertise() string
	Client() caucus.Client
}

// server is the state that the endpoints share.
type server struct {
	node      Node
	full      fullNode // nil if the node has only the default election
	advertise string

	own         subject // what a request means when it has no query
	hasElection bool    // the node stands in that one, or is a witness for it

	names     names
	streams   chan struct{}
	questions *rate.Limiter
	local     cache[caucus.Status]
	statuses  cache[encodedStatus]
	histories cache[history]
}

func newServer(node Node, options Options) *server {
	s := &server{
		node: node, hasElection: options.Election != "", streams: make(chan struct{}, maxStreams),
		own:       subject{election: cmp.Or(options.Election, caucus.DefaultElection), shard: noShard, shards: max(1, options.Shards)},
		questions: rate.NewLimiter(questionsPerSecond, questionsPerSecond),
	}
	if s.full, _ = node.(fullNode); s.full == nil && (s.own.election != caucus.DefaultElection || s.own.shards > 1) {
		panic(fmt.Sprintf("web: a %T has only the default election; pass the *caucus.Node itself", node))
	}
	if s.full != nil {
		s.advertise = s.full.Advertise()
	}
	return s
}

func (s *server) term(about subject) *caucus.Term {
	if about.isDefault() {
		return s.node.Term()
	}
	return s.full.Shards(about.election, about.shards).Term(max(0, about.shard))
}

func (s *server) leader(about subject) caucus.Leadership {
	if about.isDefault() {
		return s.node.Leader()
	}
	return s.full.Shards(about.election, about.shards).Owner(max(0, about.shard))
}

// endpoint answers with its error, if it has one. That is a 503 unless it is a refusal.
type endpoint func(http.ResponseWriter, *http.Request) error

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := e(w, r); err != nil {
		refused, _ := errors.AsType[refusal](err)
		http.Error(w, err.Error(), cmp.Or(refused.code, http.StatusServiceUnavailable))
	}
}

// refusal is the fault of a request.
type refusal struct {
	error
	code int
}

func badRequest(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusBadRequest}
}

func tooMany(format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), http.StatusTooManyRequests}
}

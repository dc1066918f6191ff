package main

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caucus/caucus"
)

const (
	// shardCount bounds how many replicas can share the work. Changing it would move keys between shards.
	shardCount = 16
	maxPayload = 64 << 10
	// dataException is the class of SQLSTATE for a value that PostgreSQL cannot store, such as a NUL.
	dataException = "22"
	// forwardedHeader stops a request from circling between replicas that disagree about the owner.
	forwardedHeader = "Outbox-Forwarded"
	// requestTimeout bounds a wait for the database, the owner or the webhook.
	requestTimeout = 10 * time.Second
)

// replica is one process's part of the service.
type replica struct {
	shards  *caucus.Shards
	db      *pgxpool.Pool
	webhook string
	owned   [shardCount]atomic.Pointer[shard] // nil unless this replica has taken the shard's fence
}

func newReplica(node *caucus.Node, db *pgxpool.Pool, webhook string) *replica {
	return &replica{shards: node.Shards("outbox", shardCount), db: db, webhook: webhook}
}

func shardOf(key string) int { return int(crc32.ChecksumIEEE([]byte(key)) % shardCount) }

func (r *replica) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /events/{key}", r.accept)
	return http.TimeoutHandler(http.MaxBytesHandler(mux, maxPayload), requestTimeout, "timed out; the event may have been stored")
}

func (r *replica) accept(w http.ResponseWriter, request *http.Request) {
	key := request.PathValue("key")
	index := shardOf(key)
	s := r.owned[index].Load()
	if s == nil {
		r.forward(w, request, index)
		return
	}
	payload, err := io.ReadAll(request.Body)
	if err != nil || !json.Valid(payload) {
		http.Error(w, "the body must be JSON, of at most 64 KiB", http.StatusBadRequest)
		return
	}
	err = s.append(request.Context(), key, payload)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && strings.HasPrefix(refusal.Code, dataException) {
		http.Error(w, refusal.Message, http.StatusBadRequest)
		return
	}
	if err != nil {
		slog.Warn("cannot store an event", "shard", index, "error", err)
		http.Error(w, "cannot store the event; try again", http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// forward passes a request to the shard's owner. That news may be stale, which is safe because the
// fence, and not the route, decides who may write.
func (r *replica) forward(w http.ResponseWriter, request *http.Request, index int) {
	owner := r.shards.Owner(index).Advertise
	if owner == "" || request.Header.Get(forwardedHeader) != "" {
		http.Error(w, "the key is between owners; try again", http.StatusServiceUnavailable)
		return
	}
	request.Header.Set(forwardedHeader, "1")
	httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: owner}).ServeHTTP(w, request)
}

//go:build linux

package features

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caucus/caucus/internal/clock"
)

const httpTable = "HTTP"

// connection asks the sidecar one thing at a time. It costs the shared cores less than an [http.Client].
type connection struct {
	net.Conn
	answers *bufio.Reader
}

func (s *site) dial(ctx context.Context) (c connection, err error) {
	err = s.net.Do(0, func() (err error) {
		c.Conn, err = new(net.Dialer).DialContext(ctx, "tcp", httpAddress)
		return err
	})
	if err == nil {
		c.answers = bufio.NewReader(c.Conn)
		context.AfterFunc(ctx, func() { _ = c.Close() })
	}
	return c, err
}

// get hands the body of a 200 to read.
func (c connection) get(path string, read func(io.Reader) error) error {
	if _, err := io.WriteString(c, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n"); err != nil {
		return err
	}
	response, err := http.ReadResponse(c.answers, nil) //nolint:bodyclose // closing would wait for a stream's end
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", path, response.Status)
	}
	return read(response.Body)
}

func discard(body io.Reader) error {
	_, err := io.Copy(io.Discard, body)
	return err
}

// timeHTTP expects the sidecar to hold every shard.
func (s *site) timeHTTP(ctx context.Context) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	get := func(path string, read func(io.Reader) error) func() error {
		return func() error {
			c, err := s.dial(ctx)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.get(path, read)
		}
	}
	everyOwner := func(body io.Reader) error {
		lines := bufio.NewScanner(body)
		for seen := 0; lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "data:") {
				if seen++; seen == s.shards.Count() {
					return nil
				}
			}
		}
		return errors.Join(io.ErrUnexpectedEOF, lines.Err())
	}
	leader := fmt.Sprint("/leader?shard=", s.shards.Count()-1)
	if err := until(ctx, func() bool { return get(leader, discard)() == nil }); err != nil {
		return err
	}
	// The pause outlasts the time for which a node shares one status among its clients.
	err := s.rounds(ctx, httpTable, 260*time.Millisecond,
		step{"`/status`", get("/status", discard)},
		step{"`/history`", get("/history", discard)},
		step{"`/metrics`", get("/metrics", discard)},
		step{"`/events`, until every owner is known", get("/events", everyOwner)},
	)
	return errors.Join(err, s.load(ctx, leader))
}

// load asks for a path from many connections at once.
func (s *site) load(ctx context.Context, path string) error {
	const connections, span = 64, 2 * time.Second
	var (
		asking   sync.WaitGroup
		waits    [connections][]time.Duration
		failures [connections]error
		start    = time.Now()
	)
	for i := range connections {
		asking.Go(func() {
			c, err := s.dial(ctx)
			for asked := time.Now(); err == nil && asked.Sub(start) < span; asked = time.Now() {
				err = c.get(path, discard)
				waits[i] = append(waits[i], time.Since(asked))
			}
			failures[i] = err
		})
	}
	asking.Wait()
	took, all := time.Since(start), slices.Sorted(slices.Values(slices.Concat(waits[:]...)))
	if err := cmp.Or(failures[:]...); err != nil || len(all) == 0 {
		return err
	}
	record := s.lab.Column(httpTable, s.column)
	record("`/leader` from 64 connections, answers a second", float64(len(all))/took.Seconds())
	record("the same: 99th percentile, ms", clock.Milliseconds(all[len(all)*99/100]))
	return nil
}

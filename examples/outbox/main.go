// Outbox stores events in PostgreSQL and relays them to a webhook, in order for each key. Its replicas
// share the keys as the shards of one election. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caucus/caucus"
)

func main() {
	caucus.Guard() // if this process crashes, its shards move at once
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "outbox:", err)
		os.Exit(1)
	}
}

func run() error {
	join := flag.String("join", "", "the members' `addresses`, with commas between")
	secretFile := flag.String("secret-file", "", "the cluster's secret")
	dsn := flag.String("dsn", "", "the database")
	listen := flag.String("listen", "", "the `host:port` to serve on, which the other replicas must be able to reach")
	webhook := flag.String("webhook", "", "the `URL` that gets the events")
	flag.Parse()
	if *join == "" || *secretFile == "" || *dsn == "" || *listen == "" || *webhook == "" {
		return errors.New("-join, -secret-file, -dsn, -listen and -webhook are all needed")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	secrets, err := os.ReadFile(*secretFile)
	if err != nil {
		return err
	}
	db, err := pgxpool.New(ctx, *dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	node, err := caucus.Start(ctx, caucus.Config{
		Join:      strings.Split(*join, ","),
		Secrets:   strings.Fields(string(secrets)),
		Advertise: listener.Addr().String(),
		Logger:    slog.Default(),
	})
	if err != nil {
		return err
	}
	defer node.Close()

	r := newReplica(node, db, *webhook)
	server := &http.Server{Handler: r.handler(), ReadTimeout: 10 * time.Second}
	defer server.Close()
	serving, fail := context.WithCancelCause(ctx)
	go func() { fail(server.Serve(listener)) }()

	err = r.shards.Lead(serving, r.own)
	if ctx.Err() != nil {
		return nil // it was asked to stop
	}
	return errors.Join(err, context.Cause(serving))
}

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/clock"
)

// helpers are small programs, run as "./helper NAME ARGS...".
var helpers = map[string]func(args []string) error{"hog": hog, "guarded": guarded, "get": get, "switchboard": carryPackets}

// hog is the body of a job that holds a port and, if its node is named, much memory.
func hog(args []string) error {
	address, node, manner := args[0], args[1], args[2]
	if manner == "deaf" {
		signal.Ignore(syscall.SIGTERM)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if os.Getenv("CAUCUS_NODE") == node {
		if err := growLarge(); err != nil {
			return err
		}
	}
	fmt.Println("holding", os.Getenv("CAUCUS_TOKEN"))
	time.Sleep(10 * time.Minute)
	return nil
}

// growLarge makes this process as slow to free as one of several gigabytes. It maps the same pages
// again and again, because touching that much fresh memory can stall a whole virtual machine.
func growLarge() error {
	const size, copies = 32 << 20, 384
	fd, err := unix.MemfdCreate("hog", 0)
	if err == nil {
		err = unix.Ftruncate(fd, size)
	}
	for i := 0; i < copies && err == nil; i++ {
		_, err = unix.Mmap(fd, 0, size, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	}
	return err
}

// guarded is a Go program that leads as a client. It prints when each term began and, if told to
// reserve, until when.
func guarded(args []string) error {
	caucus.Guard()
	lease, leaseErr := time.ParseDuration(args[1])
	reserve, reserveErr := strconv.ParseBool(args[2])
	secret, secretErr := os.ReadFile("secret")
	if err := errors.Join(leaseErr, reserveErr, secretErr); err != nil {
		return err
	}
	node, err := caucus.Start(context.Background(), caucus.Config{Join: args[:1], Secrets: strings.Fields(string(secret)), Lease: lease})
	if err != nil {
		return err
	}
	return node.Lead(context.Background(), func(ctx context.Context, term *caucus.Term) error {
		began := clock.Now()
		until := began
		if reserve {
			until = began.Add(term.Reserve())
		}
		fmt.Println("leading", began, until)
		<-ctx.Done()
		return nil
	})
}

// get succeeds if the URL answers 200 at once.
func get(args []string) error {
	response, err := (&http.Client{Timeout: time.Second, Transport: new(http.Transport)}).Get(args[0])
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

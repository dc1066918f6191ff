//go:build linux

// Command beat is the job that Caucus runs: "beat FILE INTERVAL" beats until it is ended. It does
// not watch its parent, since ending the job is the duty of the system under test.
package main

import (
	"errors"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/caucus/caucus/bench/internal/beat"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: beat FILE INTERVAL")
	}
	token, tokenErr := strconv.ParseUint(os.Getenv("CAUCUS_TOKEN"), 10, 64)
	every, everyErr := time.ParseDuration(os.Args[2])
	if err := errors.Join(tokenErr, everyErr); err != nil {
		log.Fatal(err)
	}
	if err := beat.While(os.Args[1], every, token, func() bool { return true }); err != nil {
		log.Fatal(err)
	}
}

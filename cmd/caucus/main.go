// Command caucus elects one leader among a service's replicas.
package main

import (
	"os"

	"github.com/caucus/caucus/internal/cli"
)

func main() { os.Exit(cli.Main()) }

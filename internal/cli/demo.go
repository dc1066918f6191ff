package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/demo"
	"github.com/caucus/caucus/internal/httpd"
)

func newDemoCommand() *cobra.Command {
	var page httpFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch five nodes elect a leader, lose it and recover",
		Long: `Run five real nodes in this process, on the emulated delays of five AWS regions. The demo
shows their vote, crashes the leader, cuts links, moves shards, and prints what each step measured.

With --http it stays up instead, and serves a page on which you do the killing and cutting.`,
		Example: "  caucus demo\n  caucus demo --http :8080",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) (err error) {
			signal.Ignore(syscall.SIGPIPE) // or "caucus demo | head" would leave the nodes' data behind
			if err := page.listen(); err != nil {
				return err
			}
			defer page.close()
			cluster, err := demo.Start(cmd.Context(), page.server == nil)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, cluster.Close()) }()
			if page.server != nil {
				serveDemo(cmd, cluster, page.server)
				return nil
			}
			return tourDemo(cmd, cluster, asJSON)
		}),
	}
	cmd.Flags().StringVar(&page.address, "http", "", "stay up, and serve a page with controls on `ADDR`; :8080 is loopback only")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the measurements as one JSON object")
	cmd.MarkFlagsMutuallyExclusive("http", "json")
	return cmd
}

func serveDemo(cmd *cobra.Command, cluster *demo.Cluster, server *httpd.Server) {
	logger, flush := newLogger(cmd.ErrOrStderr())
	defer flush()
	server.Serve(server.OwnHostOnly(cluster.Handler()), logger)
	fmt.Fprintf(cmd.OutOrStdout(), "Five nodes are running. Open %s to kill and cut; Ctrl-C ends the demo.\n", server.URL())
	<-cmd.Context().Done()
	server.Close() // no control may arrive once the cluster is closing
}

func tourDemo(cmd *cobra.Command, cluster *demo.Cluster, asJSON bool) error {
	story := cmd.OutOrStdout()
	if asJSON {
		story = io.Discard
	}
	result, err := cluster.Tour(cmd.Context(), story)
	if err == nil && asJSON {
		err = report.JSON(cmd.OutOrStdout(), result)
	}
	switch {
	case errors.Is(err, context.Canceled):
		return &exitError{status: exitInterrupted}
	case errors.Is(err, syscall.EPIPE):
		return &exitError{status: exitSignalled + int(syscall.SIGPIPE)}
	case err != nil:
		return err
	}
	return result.Check()
}

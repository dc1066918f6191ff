package cron

import (
	"context"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job"
	"github.com/caucus/caucus/internal/job/cron/crontab"
)

// Prepare returns a job that runs a line's command under the runner's guard.
func Prepare(runner *job.Runner, line crontab.Job) (Job, error) {
	command := job.Command{Line: line.Command, Env: line.Env, Stdin: []byte(line.Stdin)}
	if line.Shell != "" {
		command.Line, command.Args = "", []string{line.Shell, "-c", line.Command}
	}
	prepared, err := runner.Prepare(command)
	return Job{line, func(ctx context.Context, term *caucus.Term, node string, tick time.Time) error {
		return prepared.Run(ctx, term, "CAUCUS_NODE="+node, "CAUCUS_JOB="+line.Name, "CAUCUS_TICK="+tick.Format(time.RFC3339))
	}}, err
}

// Package job runs users' commands, hooks and health checks for a node.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job/cpu"
	"github.com/caucus/caucus/internal/job/guard"
	"github.com/caucus/caucus/internal/job/proof"
	"github.com/caucus/caucus/internal/job/tree"
)

// ErrExpired means that a command was killed, or never started, because the lease was running out.
var ErrExpired = errors.New("the lease was running out")

// ExitError is the status, other than 0, of a command that ended by itself.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Command is what to run under a term. With neither Args nor Line, only the hooks run.
type Command struct {
	// Args is a program and its arguments. Line is a line for the system's shell instead.
	Args []string
	Line string
	// Env adds to the runner's variables, or replaces them, for the command and its hooks.
	Env []string
	// Stdin is what the command reads. Foreground gives it this process's stdin and terminal instead.
	Stdin      []byte
	Foreground bool
	// OnGain and OnLoss are lines for the shell, to run before and after the command.
	OnGain, OnLoss string
}

// Config describes a Runner.
type Config struct {
	// Env is the environment of every command.
	Env []string
	// Grace is the time from SIGTERM to SIGKILL when a stop is planned. See [Fit].
	Grace time.Duration
	// ChecksOnly says that no job will run, so no processor need be kept from one.
	ChecksOnly bool
	Logger     *slog.Logger
}

// Runner runs any number of commands at once, each under a term of its own. A process has at most one.
type Runner struct {
	config Config
	guard  *guard.Guard
}

// NewRunner starts the process's guard, which also proves the crash of each node that starts after it.
// It passes SIGUSR1 and SIGUSR2 on to commands, and reaps orphans.
func NewRunner(config Config) (*Runner, error) {
	g, err := guard.Start(guard.Options{Commands: true, Work: !config.ChecksOnly, Env: config.Env})
	if err != nil {
		return nil, err
	}
	if guard.ProvesCrashes {
		proof.Install(g)
	}
	forwardSignals(g)
	return &Runner{config, g}, nil
}

// Close ends the guard. Close the node first.
func (r *Runner) Close() {
	proof.Install(nil)
	r.guard.Close()
}

// Job is a Command whose programs have been found.
type Job struct {
	runner *Runner
	plan   guard.Plan
	env    []string
}

// Prepare finds the command's programs, or returns a *guard.StartError.
func (r *Runner) Prepare(command Command) (*Job, error) {
	work := tree.Command{Args: command.Args}
	if command.Line != "" {
		work = tree.Shell(command.Line)
	}
	if work.Stdin = command.Stdin; command.Foreground {
		work = work.InForeground()
	}
	plan := guard.Plan{Grace: r.config.Grace}
	var workErr, gainErr, lossErr error
	if len(work.Args) > 0 {
		plan.Work, workErr = guard.Find(work)
	}
	if command.OnGain != "" {
		plan.Gain, gainErr = guard.Find(tree.Shell(command.OnGain))
	}
	if command.OnLoss != "" {
		plan.Loss, lossErr = guard.Find(tree.Shell(command.OnLoss))
	}
	return &Job{r, plan, slices.Concat(r.config.Env, command.Env)}, errors.Join(workErr, gainErr, lossErr)
}

// Run runs the job under the term, and returns when no process of it is left. Ctx is the one that
// Lead gave the work: when it ends, the command is asked to stop, and killed after the grace. It is
// dead before the lease ends in any case.
//
// The command gets CAUCUS_ELECTION and CAUCUS_TOKEN, and env on top. The error is nil if it exited with status 0, and
// otherwise an [ExitError], whether or not it was asked to stop. It may also be [ErrExpired],
// guard.ErrGuardLost, a *guard.StartError or the failure of OnGain.
func (j *Job) Run(ctx context.Context, term *caucus.Term, env ...string) error {
	env = lastOfEach(slices.Concat(j.env, []string{
		"CAUCUS_ELECTION=" + term.Election(), "CAUCUS_TOKEN=" + strconv.FormatUint(term.Token(), 10),
	}, env))
	plan := j.plan
	plan.Margin, plan.LossTime = divide(term.StopTime(), cpu.Stall(), plan.Loss != nil)
	for _, command := range []**tree.Command{&plan.Gain, &plan.Work, &plan.Loss} {
		if *command != nil {
			*command = new(**command)
			(*command).Env = env
		}
	}
	result, err := j.runner.guard.Run(ctx, term, plan)
	logger := j.runner.config.Logger.With("election", term.Election(), "token", term.Token())
	if result.Loss.Expired {
		logger.Error("--on-loss was killed before it had finished; raise --stop-time")
	} else if result.Loss.Failed() {
		logger.Error("--on-loss failed", "cause", failure(plan.Loss, result.Loss))
	}
	if result.Work.Leftovers && ctx.Err() == nil && !result.Work.Expired {
		logger.Warn("the command exited and left processes behind, which were killed so that none outlives the term; " +
			"run a daemon in the foreground, or start and stop it with --on-gain and --on-loss")
	}
	switch {
	case err != nil:
		return err
	case result.Gain.Expired:
		return ErrExpired
	case result.Gain.Failed():
		// The hook's status is not the command's, so it is no ExitError.
		return errors.New("--on-gain failed: " + failure(plan.Gain, result.Gain).Error())
	}
	return failure(plan.Work, result.Work)
}

func failure(command *tree.Command, outcome guard.Outcome) error {
	switch {
	case outcome.Expired:
		return ErrExpired
	case outcome.Errno != 0:
		return &guard.StartError{Name: command.Args[0], Err: outcome.Errno}
	case outcome.Status != 0:
		return ExitError(outcome.Status)
	}
	return nil
}

// lastOfEach keeps one value of each variable, since programs disagree on which of several counts.
func lastOfEach(env []string) (kept []string) {
	seen := map[string]bool{}
	for _, entry := range slices.Backward(env) {
		name, _, _ := strings.Cut(entry, "=")
		if !seen[name] || name == "" { // on Windows, some names begin with =
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

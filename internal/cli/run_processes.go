package cli

import (
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus"
	"github.com/caucus/caucus/internal/job"
)

// checkAllowance lets a check time itself out, and give its output, before the node gives up on it.
const checkAllowance = 500 * time.Millisecond

// processFlags are the flags of any command that starts processes under terms.
type processFlags struct {
	grace         time.Duration
	health        string
	healthTimeout time.Duration
	logFormat     logFormat
}

func (f *processFlags) register(flags *pflag.FlagSet) {
	flags.DurationVar(&f.grace, "grace", 10*time.Second, "time from SIGTERM to SIGKILL when a stop is planned")
	flags.StringVar(&f.health, "health", "", "a `CMD|URL`, checked each second, that must pass for this node to lead")
	flags.DurationVar(&f.healthTimeout, "health-timeout", time.Second, "how long a check may take")
	f.logFormat.register(flags)
}

func (f *processFlags) check() error {
	switch address, err := url.Parse(f.health); {
	case f.grace < 0:
		return usageErrorf("--grace is negative; give a time such as 10s")
	case f.healthTimeout <= 0:
		return usageErrorf("--health-timeout must be above zero; give a time such as 1s")
	case f.healthIsURL() && (err != nil || address.Host == ""):
		return usageErrorf("--health is not a valid URL; write it as http://localhost:8080/ready")
	}
	return nil
}

func (f *processFlags) healthIsURL() bool {
	scheme, _, found := strings.Cut(strings.ToLower(f.health), "://")
	return found && (scheme == "http" || scheme == "https")
}

// startRunner starts the guard, and gives the node its grace and health check. Call it before the
// node starts, and [job.Fit] after it if the node is to run commands.
func (f *processFlags) startRunner(flags *pflag.FlagSet, config *caucus.Config, hasWork bool, logger *slog.Logger) (*job.Runner, error) {
	config.Grace, config.HealthTimeout = f.grace, f.healthTimeout+checkAllowance
	if f.healthIsURL() {
		config.Health = job.CheckURL(f.health, f.healthTimeout)
	}
	runner, err := job.NewRunner(job.Config{Env: withoutSettings(os.Environ(), flags), Grace: f.grace, ChecksOnly: !hasWork, Logger: logger})
	if err != nil || !f.healthIsCommand() {
		return runner, err
	}
	if config.Health, err = runner.Check(f.health, f.healthTimeout); err != nil {
		runner.Close()
		return nil, err
	}
	return runner, nil
}

func (f *processFlags) healthIsCommand() bool { return f.health != "" && !f.healthIsURL() }

// withoutSettings drops the variables that are meant for caucus, since they hold or lead to its
// credentials, and those of an outer caucus's term.
func withoutSettings(env []string, flags *pflag.FlagSet) []string {
	ofATerm := []string{"node", "token", "election", "shard", "tick"}
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		setting, ours := strings.CutPrefix(name, variablePrefix)
		setting = strings.ToLower(strings.ReplaceAll(setting, "_", "-"))
		return isOwnPGPassword(entry, flags) || ours && (flags.Lookup(setting) != nil || slices.Contains(ofATerm, setting) ||
			strings.Contains(setting, "secret") || strings.Contains(setting, "password"))
	})
}

package cli

import (
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/caucus/caucus/internal/job/child"
)

// processes prepares the commands that run starts. A sidecar has none, and so no supervisor or guard.
type processes struct {
	supervisor func() (*child.Supervisor, error)
	env        []string
	runners    []*child.Runner
}

func newProcesses(flags *pflag.FlagSet) *processes {
	return &processes{supervisor: sync.OnceValues(child.NewSupervisor), env: withoutSettings(os.Environ(), flags)}
}

func (p *processes) prepare(command child.Command) (*child.Runner, error) {
	supervisor, err := p.supervisor()
	if err != nil {
		return nil, err
	}
	command.Env = p.env
	runner, err := supervisor.Prepare(command)
	if err == nil {
		p.runners = append(p.runners, runner)
	}
	return runner, err
}

func (p *processes) close() {
	for _, runner := range p.runners {
		runner.Close()
	}
}

// withoutSettings drops the variables that are meant for caucus, since they hold or lead to its
// credentials, and those of an outer caucus's term.
func withoutSettings(env []string, flags *pflag.FlagSet) []string {
	return slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		setting, ours := strings.CutPrefix(name, variablePrefix)
		setting = strings.ToLower(strings.ReplaceAll(setting, "_", "-"))
		return isOwnPGPassword(entry, flags) || ours && (flags.Lookup(setting) != nil || setting == "node" || setting == "token" ||
			strings.Contains(setting, "secret") || strings.Contains(setting, "password"))
	})
}

package caucus

import (
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/caucus/caucus/internal/job/guard"
	"github.com/caucus/caucus/internal/job/proof"
)

// Guard makes a crash of this process cost one network hop instead of a lease. Call it at the top
// of main; it covers every node of the built-in engine that starts afterwards.
//
// It starts the program's own binary again, as a small process that waits for this one to die and
// then proves that to the members. That process never reaches main, but the init functions of some
// packages run in it. The proof covers this process alone, so call Guard only if work under a term
// does not go on in child processes.
//
// Guard does nothing where it cannot work: on Windows, in a set-user-ID program, in a library that
// another program loads, and in a container's first process, whose death kills the guard too.
func Guard() { startGuard() }

var startGuard = sync.OnceFunc(func() {
	if !guard.ProvesCrashes || !isProgram() || os.Getpid() == 1 || proof.Current() != nil {
		return
	}
	if g, err := guard.Start(guard.Options{Env: os.Environ()}); err == nil {
		proof.Install(g)
	}
})

// isProgram reports whether starting the binary again would run this package.
func isProgram() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && !slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && s.Value != "exe" && s.Value != "pie"
	})
}

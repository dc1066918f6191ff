package cli

import (
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// newProgressBar returns how to show a share, from 0 to 1, on a terminal, and how to wipe it away.
func newProgressBar(cmd *cobra.Command, activity string) (show func(share float64), wipe func()) {
	const steps = 10_000
	bar := progressbar.NewOptions(steps,
		progressbar.OptionSetWriter(cmd.ErrOrStderr()), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription(activity), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	// A bar that cannot be drawn is no reason to lose the results.
	return func(share float64) { _ = bar.Set(int(share * steps)) }, func() { _ = bar.Clear() }
}

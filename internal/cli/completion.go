package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

// addCompletion adds cobra's completion command, with examples, and completes the flags that take
// one of a few words. Call it once root has all its other commands.
func addCompletion(root *cobra.Command) {
	completeChoices(root, map[string][]string{
		"rule":       spellAll(vote.Rules()),
		"preference": spellAll([]vote.Preference{vote.RoundTrip, vote.OneWay}),
		"timing":     spellAll(study.Timings()),
		"counter":    spellAll([]ring.Counter{ring.NodeCounter, ring.MessageCounter}),
		"delays":     spellAll([]ring.Delays{ring.UnitDelays, ring.RandomDelays}),
		"engine":     {raftEngine, etcdEngine, kubeEngine, postgresEngine},
	})

	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"bash":       "  source <(caucus completion bash)",
		"zsh":        "  source <(caucus completion zsh)",
		"fish":       "  caucus completion fish | source",
		"powershell": "  caucus completion powershell | Out-String | Invoke-Expression",
	}
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = examples["bash"]
	// Without a body, a mistyped shell would get the help text as its script.
	completion.RunE = action(func(*cobra.Command, []string) error {
		return usageErrorf("name a shell: %s", strings.Join(slices.Sorted(maps.Keys(examples)), ", "))
	})
	for _, shell := range completion.Commands() {
		shell.Example = examples[shell.Name()]
	}
}

func completeChoices(cmd *cobra.Command, choices map[string][]string) {
	for flag, words := range choices {
		// This fails only for a flag that the command lacks.
		_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, child := range cmd.Commands() {
		completeChoices(child, choices)
	}
}

package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const variablePrefix = "CAUCUS_"

// flagsFromEnvironment fills the named flags, or all if none is named, from CAUCUS_* variables.
// The command line wins, and an empty variable is an unset one.
func flagsFromEnvironment(flags *pflag.FlagSet, names ...string) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variablePrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(variable)
		if err != nil || value == "" || flag.Changed || len(names) > 0 && !slices.Contains(names, flag.Name) {
			return
		}
		if invalid := flags.Set(flag.Name, value); invalid != nil {
			err = usageErrorf("%s: %w; correct or unset the variable", variable, invalid)
		}
	})
	return err
}

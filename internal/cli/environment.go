package cli

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	variablePrefix = "CAUCUS_"
	// sourceAnnotation is the key under which a flag notes the variable that has set it.
	sourceAnnotation = "variable"
)

var flagInMessage = regexp.MustCompile(`--[a-z-]+`)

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
			return
		}
		err = flags.SetAnnotation(flag.Name, sourceAnnotation, []string{variable})
	})
	return err
}

// nameVariables adds to a message which of the flags in it were not typed, but set by variables.
func nameVariables(message string, flags *pflag.FlagSet) string {
	var sources []string
	mentioned := flagInMessage.FindAllString(message, -1)
	flags.Visit(func(flag *pflag.Flag) {
		if variable := flag.Annotations[sourceAnnotation]; variable != nil && slices.Contains(mentioned, "--"+flag.Name) {
			sources = append(sources, variable[0]+" sets --"+flag.Name)
		}
	})
	if len(sources) == 0 {
		return message
	}
	return message + " (" + strings.Join(sources, ", ") + ")"
}

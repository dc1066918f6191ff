package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/report"
)

// addLatencyFlags adds the flags that say how to read a file of latencies, and returns what they say.
func addLatencyFlags(cmd *cobra.Command) func() delay.ReadOptions {
	links := cmd.Flags().Bool("links", false, "the file's figures are one-way delays of links, not pings between hosts")
	column := cmd.Flags().String("column", "", "the `name` or number of the file's column of delays (default: the typical one)")
	return func() delay.ReadOptions {
		if *links {
			return delay.ReadOptions{Kind: delay.Links, Column: *column}
		}
		return delay.ReadOptions{Column: *column}
	}
}

// latencyFile takes an argument of the form [SITE=]FILE, where "-" is standard input.
func latencyFile(cmd *cobra.Command, arg string) delay.File {
	file := delay.File{Path: arg}
	if site, path, found := strings.Cut(arg, "="); found && !strings.ContainsAny(site, `/\`) {
		if _, err := os.Stat(arg); errors.Is(err, fs.ErrNotExist) {
			file = delay.File{Path: path, Site: site}
		}
	}
	if file.Path == "-" {
		file.Path, file.Content = "standard input", cmd.InOrStdin()
	}
	return file
}

// latencies is some files, read as one network.
type latencies struct {
	network *delay.Network
	delay.Reading
	origin report.Origin
}

// readLatencies says on stderr how the files were understood. It refuses any that one of the outputs would overwrite.
func readLatencies(cmd *cobra.Command, args []string, options delay.ReadOptions, progress *progress, outputs ...string) (l latencies, err error) {
	var files []delay.File
	var names []string
	for _, arg := range args {
		file := latencyFile(cmd, arg)
		if slices.ContainsFunc(outputs, func(output string) bool { return sameFile(file.Path, output) }) {
			return l, usageErrorf("the results would overwrite the latencies in %s; choose another path", file.Path)
		}
		files, names = append(files, file), append(names, filepath.Base(file.Path))
	}
	l.network, l.Reading, err = delay.ReadFiles(files, options, progress.step("Reading"))
	if err != nil {
		return l, err
	}
	measured, missing := l.network.Pairs()
	what := fmt.Sprintf("%s of %s", l.Format, l.network.Kind())
	if strings.HasSuffix(l.Format, delay.PingFormat) {
		what = l.Format
	}
	if len(files) > 1 {
		what += " in " + english.Plural(len(files), "file", "")
	}
	if l.Column != "" {
		what += fmt.Sprintf(", column %.60q", l.Column)
	}
	if what += fmt.Sprintf(": %d sites, %d pairs measured", l.network.Len(), measured); len(l.Clients) == 0 {
		what += fmt.Sprintf(", %d missing", missing)
	}
	progress.pause()
	fmt.Fprintf(cmd.ErrOrStderr(), "Read %s.\n", what)
	for _, note := range l.Notes {
		fmt.Fprintln(cmd.ErrOrStderr(), "Note:", note)
	}
	l.origin = report.Origin{Source: strings.Join(names, ", ") + ", read as " + what, Notes: l.Notes}
	return l, nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// commandLine writes out, for a page, every flag that its result rests on. A page is passed around, so
// it has the names of files without their directories.
func commandLine(cmd *cobra.Command, files []string) string {
	words := strings.Fields(cmd.CommandPath())
	base := func(arg string) string {
		if file := latencyFile(cmd, arg); file.Content == nil {
			return strings.TrimSuffix(arg, file.Path) + filepath.Base(file.Path)
		}
		return arg
	}
	for _, file := range files {
		words = append(words, base(file))
	}
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			if values = list.GetSlice(); flag.Value.Type() != "stringArray" {
				values = []string{strings.Join(values, ",")}
			}
		}
		for _, value := range values {
			switch {
			case slices.Contains([]string{"html", "json", "csv", "trace"}, flag.Name), flag.Value.Type() == "bool" && value == "false":
			case flag.Value.Type() == "bool":
				words = append(words, "--"+flag.Name)
			case flag.Name == "network":
				words = append(words, "--network", base(value))
			default:
				words = append(words, "--"+flag.Name, value)
			}
		}
	})
	plain := regexp.MustCompile(`^[\w=,.%:/+@-]+$`)
	for i, word := range words {
		if !plain.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

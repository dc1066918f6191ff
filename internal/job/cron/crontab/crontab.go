// Package crontab reads a user's crontab, as Debian's crontab(5) describes it.
package crontab

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // hosts must agree on CRON_TZ, and a container may have no zones
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits, each refused by name.
const (
	MaxJobs = 1000
	MaxSize = 1 << 20
)

// Job is one line of a crontab.
type Job struct {
	// Name is given by a comment, or else made from the schedule and the command, so that it stays the
	// same when other lines change.
	Name     string
	Line     int
	Schedule Schedule
	Shell    string // empty for the system's
	Command  string
	Stdin    string
	Env      []string
}

var (
	assignment  = regexp.MustCompile(`^([A-Za-z_][A-Za-z0-9_.-]*|"[^"=]+"|'[^'=]+')\s*=\s*(.*)$`)
	nameComment = regexp.MustCompile(`(?i)^#\s*name\s*:\s*(.*)$`)
	plainName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	notInName   = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	// Spring and Quartz begin with seconds, which leaves their day of the week where the command should be.
	sixthField = regexp.MustCompile(`^[/,-]*(([*?0-9]|SUN|MON|TUE|WED|THU|FRI|SAT)[/,-]*)+$`)
)

// reader is what the lines so far have set.
type reader struct {
	jobs     []Job
	lines    map[string]int // of the jobs, by name
	env      []string
	shell    string
	zone     *time.Location
	local    *time.Location
	name     string
	nameLine int
}

// Read returns a crontab's jobs. Zone is for those with no CRON_TZ. An error names its line.
func Read(file io.Reader, zone *time.Location) ([]Job, error) {
	// Windows saves text with a byte order mark, and at times as UTF-16.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, textunicode.BOMOverride(transform.Nop)), MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxSize {
		return nil, fmt.Errorf("it is over the limit of %d bytes", MaxSize)
	}
	r := reader{zone: zone, local: zone, lines: map[string]int{}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if err := r.read(i+1, strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	switch {
	case r.name != "":
		return nil, fmt.Errorf("line %d: no job follows the name %s", r.nameLine, r.name)
	case len(r.jobs) == 0:
		return nil, errors.New("it has no jobs; write a line such as: 30 2 * * * ./backup")
	}
	return r.jobs, nil
}

func (r *reader) read(number int, line string) error {
	if match := nameComment.FindStringSubmatch(line); match != nil {
		return r.setName(number, match[1])
	}
	switch match := assignment.FindStringSubmatch(line); {
	case line == "" || line[0] == '#':
		return nil
	case strings.ContainsRune(line, 0):
		return errors.New("it is not text")
	case match != nil:
		return r.assign(unquote(match[1]), unquote(match[2]))
	case len(r.jobs) == MaxJobs:
		return fmt.Errorf("it is past the limit of %d jobs", MaxJobs)
	}
	return r.addJob(number, line)
}

func (r *reader) setName(number int, name string) error {
	if !plainName.MatchString(name) {
		return fmt.Errorf("the name %.80q is not allowed; use up to 63 letters, digits, '.', '_' or '-'", name)
	}
	if line := r.lines[name]; line != 0 {
		return fmt.Errorf("the job on line %d is already named %s", line, name)
	}
	if r.name != "" {
		// The job that it was meant for may have been commented out.
		return fmt.Errorf("no job has followed the name %s on line %d", r.name, r.nameLine)
	}
	r.name, r.nameLine = name, number
	return nil
}

func unquote(text string) string {
	if last := len(text) - 1; last > 0 && text[0] == text[last] && (text[0] == '"' || text[0] == '\'') {
		return text[1:last]
	}
	return text
}

func (r *reader) assign(name, value string) (err error) {
	switch {
	case name == "SHELL":
		r.shell = value
	case name == "CRON_TZ" && value == "":
		r.zone = r.local
	case name == "CRON_TZ":
		if r.zone, err = time.LoadLocation(value); err != nil || value == "Local" {
			return fmt.Errorf("%.80q is no time zone; write one like Europe/Berlin, on a line of its own", value)
		}
	}
	r.env = append(r.env, name+"="+value)
	return nil
}

func (r *reader) addJob(number int, line string) error {
	first, _ := cutWord(line)
	words := make([]string, scheduleWords(first))
	for i := range words {
		words[i], line = cutWord(line)
	}
	if words[len(words)-1] == "" {
		return errors.New("it is neither a variable nor a job; a job is five fields, or a word like @daily, and then a command")
	}
	if next, _ := cutWord(line); sixthField.MatchString(next) {
		return fmt.Errorf("%.40q looks like a sixth field; a schedule has five, and for seconds there is @every", next)
	}
	schedule, err := parseSchedule(words, r.zone)
	if err != nil {
		return err
	}
	job := Job{Name: r.name, Line: number, Schedule: schedule, Shell: r.shell, Env: slices.Clip(r.env)}
	job.Command, job.Stdin = splitInput(line)
	switch program, rest := cutWord(job.Command); {
	case program == "":
		return errors.New("no command follows the schedule")
	case program == "root" && rest != "":
		return errors.New("it names a user, as lines of /etc/crontab do; drop the user, since jobs run as caucus does")
	}
	if job.Name == "" {
		job.Name = r.makeName(job.Command, schedule.Text+" "+line)
	}
	r.jobs, r.lines[job.Name], r.name = append(r.jobs, job), number, ""
	return nil
}

func cutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimLeftFunc(text[end:], unicode.IsSpace)
	}
	return text, ""
}

// splitInput cuts a command at its first percent sign. The rest is its input, with a new line for each
// further one. A backslash makes a percent sign plain.
func splitInput(text string) (command, input string) {
	text = strings.NewReplacer(`\\`, `\\`, `\%`, "%", "%", "\n").Replace(text)
	command, input, _ = strings.Cut(text, "\n")
	if input != "" && !strings.HasSuffix(input, "\n") {
		input += "\n"
	}
	return command, input
}

// makeName begins with the program, which a reader knows. The arguments may hold a password, so they
// go into the hash alone. Lines that are alike are told apart by their order.
func (r *reader) makeName(command, identity string) string {
	words := strings.Fields(command)
	program := words[max(0, slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") }))]
	program, _, _ = strings.Cut(program, "=")
	program = strings.Trim(notInName.ReplaceAllString(path.Base(program), "-"), "-_")
	hash := sha256.Sum256([]byte(identity))
	name := strings.TrimPrefix(fmt.Sprintf("%.24s-%x", program, hash[:4]), "-")
	for unique, copies := name, 1; ; unique = fmt.Sprint(name, "-", copies) {
		if copies++; r.lines[unique] == 0 {
			return unique
		}
	}
}

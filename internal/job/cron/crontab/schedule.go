package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Schedule gives a job's ticks. Every host works out the same instants, whatever its clock says.
type Schedule struct {
	Text string // as written, with single spaces
	Zone *time.Location

	every time.Duration
	// fields matches what a wall clock shows. It works in UTC, which has no daylight saving.
	fields cron.Schedule
	// A job with a wildcard for its minute or hour follows real time through a change of the clocks.
	wildcard bool
}

var shorthands = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

var (
	fieldNames  = [...]string{"minute", "hour", "day of the month", "month", "day of the week"}
	fieldRanges = [...]string{"0-59", "0-23", "1-31", "1-12", "0-7"}
	fieldWords  = [...]string{"", "", "", " or jan-dec", " or sun-sat"}
	stepped     = regexp.MustCompile(`(\*|\d+-\d+)/\d+`)
)

// scheduleWords returns how many words the schedule takes that begins with the given one.
func scheduleWords(first string) int {
	switch {
	case strings.EqualFold(first, "@every"):
		return 2
	case strings.HasPrefix(first, "@"):
		return 1
	}
	return len(fieldNames)
}

func parseSchedule(words []string, zone *time.Location) (Schedule, error) {
	s := Schedule{Text: strings.ToLower(strings.Join(words, " ")), Zone: zone}
	fields := strings.Fields(s.Text)
	switch first := fields[0]; {
	case first == "@every":
		every, err := time.ParseDuration(fields[1])
		if s.every = every; err != nil || every < time.Second || every%time.Second != 0 {
			return s, fmt.Errorf("@every takes whole seconds, minutes or hours, as in @every 90s, not %.40q", words[1])
		}
		return s, nil
	case first == "@reboot":
		return s, errors.New("@reboot means nothing across hosts; use 'caucus run' for a job that runs all the time")
	case shorthands[first] != "":
		fields = strings.Fields(shorthands[first])
	case len(fields) == 1:
		return s, fmt.Errorf("%.40q is no schedule; use @hourly, @daily, @weekly, @monthly, @yearly or @every", words[0])
	}
	for i, field := range fields {
		// Each field is tried alone, so that the message can name it.
		alone := []string{"*", "*", "*", "*", "*"}
		if alone[i] = field; strings.ContainsAny(field, "=@") {
			return s, invalidField(i, words[i])
		}
		if _, err := parseFields(alone); err != nil {
			return s, invalidField(i, words[i])
		}
	}
	var err error
	if s.fields, err = parseFields(fields); err != nil {
		return s, err
	}
	if s.wildcard = fields[0][0] == '*' || fields[1][0] == '*'; s.Next(time.Unix(0, 0)).IsZero() {
		return s, fmt.Errorf("the schedule %q names a day that never comes", s.Text)
	}
	return s, nil
}

// invalidField says what a field may hold. The parser's own errors speak of its Go functions and options.
func invalidField(index int, text string) error {
	advice := "write " + fieldRanges[index] + fieldWords[index] + ", or *, a list, a range or a step"
	if index == len(fieldNames)-1 {
		advice += "; if that is the command, one of the five fields is missing"
	}
	return fmt.Errorf("the %s %.40q is not valid; %s", fieldNames[index], text, advice)
}

func parseFields(fields []string) (cron.Schedule, error) {
	options := cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow
	if fields[2][0] != '*' && fields[4][0] != '*' {
		options |= cron.DowOrDom // as in crontab(5), either day will do
	}
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i] = stepped.ReplaceAllStringFunc(fields[i], func(item string) string { return firstIfAlone(item, fieldRanges[i]) })
	}
	// 29 February may be decades from a given day of the week.
	return cron.MustNewParser(options).WithMaxSearchYears(50).Parse("TZ=UTC " + strings.Join(fields, " "))
}

// firstIfAlone spells out a step that is longer than its range, such as */60 for minutes. Cron takes
// that as the range's first value, and the parser refuses it.
func firstIfAlone(item, whole string) string {
	var first, last, step int
	if _, err := fmt.Sscanf(strings.Replace(item, "*", whole, 1), "%d-%d/%d", &first, &last, &step); err == nil && first <= last && step > last-first {
		return strconv.Itoa(first)
	}
	return item
}

// Next returns the first tick after an instant, or the zero time if there is none.
func (s Schedule) Next(after time.Time) time.Time {
	switch after = after.In(s.Zone); {
	case s.every > 0:
		seconds := int64(s.every / time.Second)
		return time.Unix((after.Unix()/seconds+1)*seconds, 0).In(s.Zone)
	case s.wildcard:
		return s.nextInRealTime(after)
	}
	// As in cron(8), a time that the clocks skip comes when they jump, and one that they repeat comes once.
	for shown := s.fields.Next(wallClock(after, after)); !shown.IsZero(); shown = s.fields.Next(shown) {
		if tick := firstShowing(shown, s.Zone); tick.After(after) {
			return tick
		}
	}
	return time.Time{}
}

// nextInRealTime tries each stretch of time in which the zone keeps one offset.
func (s Schedule) nextInRealTime(after time.Time) time.Time {
	for stretch := after; ; {
		shown := s.fields.Next(wallClock(after, stretch))
		if shown.IsZero() {
			return shown
		}
		tick := instant(shown, stretch)
		_, end := stretch.ZoneBounds()
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		after, stretch = end.Add(-time.Second), end
	}
}

// firstShowing returns the first instant at which a zone's clocks show a time, or have jumped past it.
func firstShowing(shown time.Time, zone *time.Location) time.Time {
	const beyondAnyOffset = 48 * time.Hour
	for stretch := shown.Add(-beyondAnyOffset).In(zone); ; {
		tick := instant(shown, stretch)
		if tick.Before(stretch) {
			return stretch
		}
		_, end := stretch.ZoneBounds()
		if end.IsZero() || tick.Before(end) {
			return tick
		}
		stretch = end
	}
}

// wallClock returns what a clock with the offset in force at stretch shows at t, as a time in UTC.
func wallClock(t, stretch time.Time) time.Time {
	_, offset := stretch.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is the inverse of wallClock.
func instant(shown, stretch time.Time) time.Time {
	_, offset := stretch.Zone()
	return shown.Add(-time.Duration(offset) * time.Second).In(stretch.Location())
}

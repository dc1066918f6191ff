package crontab

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, text string) []Job {
	t.Helper()
	jobs, err := Read(strings.NewReader(text), time.UTC)
	if err != nil {
		t.Fatal(err)
	}
	return jobs
}

func TestTicks(t *testing.T) {
	const berlin, saoPaulo = "CRON_TZ=Europe/Berlin\n", "CRON_TZ=America/Sao_Paulo\n"
	for _, test := range []struct{ schedule, after, want string }{
		// The examples of crontab(5). The first of January 2027 is a Friday.
		{"5 0 * * *", "2027-01-01T00:05:00Z", "01-02T00:05Z 01-03T00:05Z"},
		{"15 14 1 * *", "2027-01-01T15:00:00Z", "02-01T14:15Z 03-01T14:15Z"},
		{"0 22 * * 1-5", "2027-01-01T00:00:00Z", "01-01T22:00Z 01-04T22:00Z"},
		{"23 0-23/2 * * *", "2027-01-01T21:00:00Z", "01-01T22:23Z 01-02T00:23Z"},
		{"5 4 * * sun", "2027-01-01T00:00:00Z", "01-03T04:05Z 01-10T04:05Z"},
		{"30 4 1,15 * 5", "2027-01-23T00:00:00Z", "01-29T04:30Z 02-01T04:30Z 02-05T04:30Z"},
		// A day that begins with a star does not count as restricted, so both must match.
		{"0 0 */2 * sun", "2027-01-01T00:00:00Z", "01-03T00:00Z 01-17T00:00Z"},
		{"0 0 * * 7", "2027-01-01T00:00:00Z", "01-03T00:00Z"},
		{"0 0 * * 5-7", "2027-01-01T00:00:00Z", "01-02T00:00Z 01-03T00:00Z 01-08T00:00Z"},
		{"0 0 * * 0-7", "2027-01-01T00:00:00Z", "01-02T00:00Z 01-03T00:00Z 01-04T00:00Z"},
		{"0 9 * FEB-Mar Mon,WED", "2027-01-01T00:00:00Z", "02-01T09:00Z 02-03T09:00Z"},
		{"00 08 * * *", "2027-01-01T00:00:00Z", "01-01T08:00Z"},
		{"1-3,7-9/2 0 * * *", "2027-01-01T00:02:00Z", "01-01T00:03Z 01-01T00:07Z 01-01T00:09Z"},
		{"*/60 * * * *", "2027-01-01T00:00:00Z", "01-01T01:00Z 01-01T02:00Z"},
		{"0 */24 * * *", "2027-01-01T00:00:00Z", "01-02T00:00Z"},
		{"0 0 29 2 *", "2027-01-01T00:00:00Z", "02-29T00:00Z"},
		{"@Weekly", "2027-01-01T00:00:00Z", "01-03T00:00Z"},
		{"@monthly", "2027-01-01T00:00:00Z", "02-01T00:00Z"},
		{"@every 7m", "2027-01-01T00:00:00Z", "01-01T00:02Z 01-01T00:09Z"},

		// The clocks jump from 2:00 to 3:00, and in autumn from 3:00 back to 2:00.
		{berlin + "30 2 * * *", "2027-03-27T12:00:00Z", "03-28T03:00+02 03-29T02:30+02"},
		{berlin + "30 2,3 * * *", "2027-03-27T12:00:00Z", "03-28T03:00+02 03-28T03:30+02"},
		{berlin + "30 2 * * *", "2027-10-30T12:00:00Z", "10-31T02:30+02 11-01T02:30+01"},
		{berlin + "30 2 * * *", "2027-10-31T01:10:00Z", "11-01T02:30+01"},
		{berlin + "30 * * * *", "2027-03-28T00:00:00Z", "03-28T01:30+01 03-28T03:30+02"},
		{berlin + "@hourly", "2027-10-30T23:30:00Z", "10-31T02:00+02 10-31T02:00+01 10-31T03:00+01"},
		{berlin + "*/30 2 * * *", "2027-10-30T12:00:00Z", "10-31T02:00+02 10-31T02:30+02 10-31T02:00+01 10-31T02:30+01"},
		{berlin + "*/30 2 * * *", "2027-03-27T12:00:00Z", "03-29T02:00+02"},
		{saoPaulo + "@daily", "2018-11-03T12:00:00Z", "11-04T01:00-02 11-05T00:00-02"}, // midnight was skipped
	} {
		t.Run(test.schedule, func(t *testing.T) {
			schedule := read(t, test.schedule+" job")[0].Schedule
			tick, err := time.Parse(time.RFC3339, test.after)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for range strings.FieldsSeq(test.want) {
				tick = schedule.Next(tick)
				got = append(got, tick.Format("01-02T15:04Z07"))
			}
			if strings.Join(got, " ") != test.want {
				t.Errorf("after %s: %v, not %s", test.after, got, test.want)
			}
		})
	}
}

const sample = `# a comment
SHELL = /bin/bash
GREETING=" hello # there "

	0 22 * * 1-5	mail -s "It's 10pm" joe%Joe,%%Where are your kids?%
# name: floor
33 22 * * *     expr $(date +\%s) \% 9 # not a comment
MAILTO=""
@daily PASSWORD=hunter2 /usr/bin/backup.sh`

func TestLines(t *testing.T) {
	jobs := read(t, sample)
	mail, floor, backup := jobs[0], jobs[1], jobs[2]
	if mail.Command != `mail -s "It's 10pm" joe` || mail.Stdin != "Joe,\n\nWhere are your kids?\n" || mail.Shell != "/bin/bash" || mail.Line != 5 {
		t.Errorf("%+v", mail)
	}
	if !slices.Equal(mail.Env, []string{"SHELL=/bin/bash", "GREETING= hello # there "}) || backup.Env[2] != "MAILTO=" {
		t.Errorf("variables: %q, then %q", mail.Env, backup.Env)
	}
	if floor.Name != "floor" || floor.Command != "expr $(date +%s) % 9 # not a comment" || floor.Stdin != "" {
		t.Errorf("%+v", floor)
	}
	// A name is stored, so it must not change from release to release.
	if backup.Name != "backup-sh-de278a1b" {
		t.Errorf("the name is %s", backup.Name)
	}
}

func TestFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{strings.ReplaceAll(sample, "\n", "\r\n"), "\ufeff" + sample + "\n\n", utf16, strings.ReplaceAll(sample, "\n", "  \n")} {
		if got, want := read(t, text), read(t, sample); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

func TestJobKeepsItsNameWhenOtherLinesChange(t *testing.T) {
	alone := read(t, "0  1 * * * a --all")[0].Name
	jobs := read(t, "X=1\n0 2 * * * a --all\n0 1 * * *\ta --all\n0 1 * * * a --all")
	if jobs[1].Name != alone || jobs[0].Name == alone || jobs[2].Name != alone+"-2" {
		t.Errorf("%s alone; then %s, %s and %s", alone, jobs[0].Name, jobs[1].Name, jobs[2].Name)
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"# only\n":                                "no jobs",
		"\n60 * * * * a":                          `line 2: the minute "60"`,
		"* 24 * * * a":                            `the hour "24"`,
		"* * 0 * * a":                             `the day of the month "0"`,
		"* * * 13 * a":                            `the month "13"`,
		"* * * * 8 a":                             `the day of the week "8"`,
		"*/0 * * * * a":                           `the minute "*/0"`,
		"* * * * backup now":                      `the day of the week "backup"`,
		"* * * * /bin/backup now":                 "one of the five fields is missing",
		"0 3 * * monday a":                        `the day of the week "monday" is not valid; write 0-7 or sun-sat`,
		"0 3 L * * a":                             `the day of the month "L" is not valid; write 1-31`,
		"0 0 12 * * MON-FRI a":                    `"MON-FRI" looks like a sixth field`,
		"0 0 0 * * * a":                           "sixth field",
		"* * * *":                                 "five fields",
		"* * * * *":                               "no command",
		"* * * * * %input":                        "no command",
		"0 0 30 2 * a":                            "never comes",
		"0 * * * * * a":                           "sixth field",
		"17 * * * * root run-parts /etc/cron.d":   "drop the user",
		"@reboot a":                               "caucus run",
		"@sometimes a":                            "is no schedule",
		"@every 500ms a":                          "whole seconds",
		"@every a":                                "whole seconds",
		"CRON_TZ=Mars/Olympus\n@daily a":          "line 1: \"Mars/Olympus\" is no time zone",
		"CRON_TZ=UTC 0 0 * * * a":                 "a line of its own",
		"# name: a b\n@daily a":                   "not allowed",
		"# name: a\n@daily a\n#name:a\n@daily b":  "line 3: the job on line 2",
		"# name: a\n#@daily a\n#name:b\n@daily b": "no job has followed",
		"@daily a\n# name: b":                     "line 2: no job follows",
		strings.Repeat("@daily a\n", MaxJobs+1):   "limit of 1000 jobs",
		strings.Repeat("#", MaxSize+1):            "limit of 1048576 bytes",
	} {
		if _, err := Read(strings.NewReader(text), time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, and nothing of %q", text, err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add("CRON_TZ=Australia/Lord_Howe\n*/7 1-3 L * 5#2 a")
	f.Fuzz(func(t *testing.T, text string) {
		jobs, _ := Read(strings.NewReader(text), time.UTC)
		now := time.Unix(1_800_000_000, 0)
		for _, job := range jobs {
			if next := job.Schedule.Next(now); !plainName.MatchString(job.Name) || !next.IsZero() && !next.After(now) {
				t.Errorf("%q: next at %v", job.Name, next)
			}
		}
	})
}

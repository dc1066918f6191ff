//go:build linux

package oracle_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/oracle"
	"github.com/caucus/caucus/bench/internal/soak/record"
)

type records = []record.Record

func work(kind record.Kind, host string, token uint64, second int) record.Record {
	return record.Record{Kind: kind, Shard: "s", Host: host, Token: token, At: time.Duration(second) * time.Second}
}

func command(host string, token uint64, second int) record.Record {
	return work(record.Running, host, token, second)
}

func library(host string, token uint64, second int) record.Record {
	return work(record.Valid, host, token, second)
}

func checkpoint(kind record.Kind, token, writer, step uint64) record.Record {
	return record.Record{Kind: kind, Shard: "s", Token: token, Checkpoint: record.Checkpoint{Writer: writer, Step: step}}
}

func saving(token, step uint64) record.Record { return checkpoint(record.Saving, token, token, step) }
func saved(token, step uint64) record.Record  { return checkpoint(record.Saved, token, token, step) }

func loaded(token, writer, step uint64) record.Record {
	return checkpoint(record.Loaded, token, writer, step)
}

func tick(kind record.Kind, tick int64) record.Record {
	return record.Record{Kind: kind, Shard: "s", Token: 1, Tick: tick}
}

// calm is a calm spell of 15 s in which the shard s is expected, around the given work.
func calm(work ...record.Record) records {
	return slices.Concat(records{{Kind: record.Expected, Shard: "s"}, {Kind: record.Calm, At: 100 * time.Second}},
		work, records{{Kind: record.CalmOver, At: 115 * time.Second}})
}

// hour samples a spared host each minute.
func hour(change func(minute int64, usage *record.Usage)) (samples records) {
	for minute := range int64(60) {
		usage := record.Usage{Pid: 1, Spared: true, Memory: 10 << 20, Descriptors: 20, Disk: 1 << 20}
		change(minute, &usage)
		samples = append(samples, record.Record{Kind: record.Sample, Host: "a", At: time.Duration(minute) * time.Minute, Usage: &usage})
	}
	return samples
}

func failed(report oracle.Report) (checks []oracle.Check) {
	for _, v := range report.Violations {
		checks = append(checks, v.Check)
	}
	return checks
}

func TestEachCheckCanFail(t *testing.T) {
	const sound oracle.Check = ""
	for name, c := range map[string]struct {
		want    oracle.Check
		records records
	}{
		"terms in turn":            {sound, records{command("a", 1, 1), command("a", 1, 2), command("b", 2, 3), command("a", 3, 4)}},
		"commands overlap":         {oracle.NoOverlap, records{command("a", 1, 1), command("b", 2, 3), command("a", 1, 4)}},
		"a command writes late":    {oracle.NoOverlap, records{command("a", 1, 1), command("b", 2, 3), command("a", 1, 2)}},
		"a goroutine writes late":  {sound, records{library("a", 1, 1), library("b", 2, 3), library("a", 1, 2)}},
		"a term is valid too long": {oracle.NoOverlap, records{library("a", 1, 1), library("b", 2, 3), library("a", 1, 4)}},
		"a token falls":            {oracle.TokensRise, records{command("a", 2, 1), command("b", 1, 2)}},
		"two hosts have one token": {oracle.TokensRise, records{command("a", 1, 1), command("b", 1, 2)}},

		"a checkpoint is passed on":    {sound, records{loaded(1, 0, 0), saving(1, 1), saved(1, 1), loaded(2, 1, 1)}},
		"an unconfirmed write lands":   {sound, records{saving(1, 1), saved(1, 1), saving(1, 2), loaded(2, 1, 2)}},
		"an unconfirmed write is lost": {sound, records{saving(1, 1), saved(1, 1), saving(1, 2), loaded(2, 1, 1)}},
		"a successor's write is lost":  {oracle.CheckpointsKept, records{saving(1, 9), saved(1, 9), saving(2, 1), saved(2, 1), loaded(3, 1, 9)}},
		"a confirmed write is lost":    {oracle.CheckpointsKept, records{saving(1, 1), saved(1, 1), loaded(2, 0, 0)}},
		"a term loses its own write":   {oracle.CheckpointsKept, records{saving(1, 1), saving(1, 2), saved(1, 2), loaded(1, 1, 1)}},
		"what was read goes back":      {oracle.CheckpointsKept, records{saving(1, 1), saving(1, 2), loaded(2, 1, 2), loaded(3, 1, 1)}},
		"a fenced write is confirmed":  {oracle.CheckpointsKept, records{saving(1, 1), loaded(2, 0, 0), saved(1, 1)}},
		"a fenced write lands":         {oracle.CheckpointsKept, records{saving(1, 1), loaded(2, 0, 0), loaded(2, 1, 1)}},
		"nobody wrote what is read":    {oracle.CheckpointsKept, records{loaded(2, 1, 7)}},

		"a tick is missed":  {sound, records{tick(record.Started, 2), tick(record.Running, 2), tick(record.Started, 6)}},
		"a tick runs twice": {oracle.TicksOnce, records{tick(record.Started, 2), tick(record.Started, 2)}},
		"ticks go back":     {oracle.TicksOnce, records{tick(record.Started, 4), tick(record.Started, 2), tick(record.Running, 2)}},
		"runs overlap":      {oracle.TicksOnce, records{tick(record.Started, 2), tick(record.Started, 4), tick(record.Running, 2)}},

		"a heap warms up":                     {sound, hour(func(minute int64, u *record.Usage) { u.Memory += min(minute, 15) << 20 })},
		"memory leaks":                        {oracle.Flat, hour(func(minute int64, u *record.Usage) { u.Memory += minute * 100 << 10 })},
		"no process is found":                 {oracle.Flat, hour(func(_ int64, u *record.Usage) { u.Memory = 0 })},
		"descriptors leak":                    {oracle.Flat, hour(func(minute int64, u *record.Usage) { u.Descriptors += minute / 3 })},
		"a disk fills":                        {oracle.Flat, hour(func(minute int64, u *record.Usage) { u.Disk, u.Spared = u.Disk+minute*10<<10, false })},
		"a disk is compacted":                 {sound, hour(func(minute int64, u *record.Usage) { u.Disk += minute % 3 * minute << 13 })},
		"a disk fills though it is compacted": {oracle.Flat, hour(func(minute int64, u *record.Usage) { u.Disk += minute%3<<18 + minute*10<<10 })},
		"an earlier process was larger": {oracle.Flat, hour(func(minute int64, u *record.Usage) {
			if u.Memory += minute << 20; minute < 30 {
				u.Pid, u.Memory = 2, 1<<30
			}
		})},

		"a node exits unasked": {oracle.StaysUp, records{{Kind: record.Broken, Host: "a"}}},
	} {
		t.Run(name, func(t *testing.T) {
			// Another shard supplies the calm spell that every soak must have.
			spell := calm(command("a", 1, 114))
			spell[0].Shard, spell[2].Shard = "other", "other"
			report := oracle.Judge(slices.Concat(c.records, spell))
			if got := failed(report); c.want == sound && got != nil || c.want != sound && !slices.Equal(got, []oracle.Check{c.want}) {
				t.Errorf("got %+v, want %q", report.Violations, c.want)
			}
		})
	}
}

func TestEveryShardMustWorkAtTheEndOfACalmSpell(t *testing.T) {
	for name, records := range map[string]records{
		"no work":        calm(),
		"work that ends": calm(command("a", 1, 101)),
		"no calm spell":  {{Kind: record.Expected, Shard: "s"}, command("a", 1, 101)},
		"no records":     nil,
	} {
		if got := failed(oracle.Judge(records)); !slices.Equal(got, []oracle.Check{oracle.Recovers}) {
			t.Errorf("%s: these failed: %q", name, got)
		}
	}
	report := oracle.Judge(calm(command("a", 1, 103), command("a", 1, 114)))
	if report.Violations != nil || !slices.Equal(report.Recoveries, []time.Duration{3 * time.Second}) {
		t.Errorf("got %+v", report)
	}
}

func TestCounts(t *testing.T) {
	r := oracle.Judge(records{library("a", 1, 1), library("b", 2, 3), library("a", 1, 2), saving(1, 1), saved(1, 1), saving(1, 2), loaded(2, 1, 1)})
	if r.Terms != 2 || r.Late != 1 || r.Saved != 1 || r.Unconfirmed != 1 || r.Loaded != 1 {
		t.Errorf("got %+v", r)
	}
	if r := oracle.Judge(records{tick(record.Started, 2), tick(record.Started, 4), tick(record.Started, 10)}); r.Runs != 3 || r.Missed != 2 {
		t.Errorf("got %+v", r)
	}
}

func TestSharesNoCodeWithTheProduct(t *testing.T) {
	const product = "github.com/caucus/caucus"
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output()
	if modules := strings.Fields(string(out)); err != nil || slices.Contains(modules, product) || !slices.Contains(modules, product+"/bench") {
		t.Errorf("the oracle is built from %v; %v", modules, err)
	}
}

//go:build linux

package oracle

import (
	"cmp"
	"slices"
	"time"

	"github.com/caucus/caucus/bench/internal/soak/record"
)

// term is the stretch in which one host worked with one token.
type term struct {
	host    string
	token   uint64
	library bool
	// These give its first and last records, by their times and by their places in the file.
	began, ended        time.Duration
	firstLine, lastLine int
}

// checkTerms checks one shard's terms.
//
// A command must be dead before its successor starts, so even its last write comes first in the file.
// Nothing can stop a goroutine that is paused between finding its term valid and writing. Its record
// may therefore come late, but the time in it, which was read before that check, may not.
func (r *Report) checkTerms(records []record.Record) {
	terms := termsOf(records)
	r.Terms += len(terms)
	for i := 1; i < len(terms); i++ {
		old, next := terms[i-1], terms[i]
		shard := records[0].Shard
		if next.token <= old.token {
			r.violate(TokensRise, next.began, "%s: %s has token %d, after %s had %d", shard, next.host, next.token, old.host, old.token)
		}
		switch {
		case old.ended >= next.began:
			r.violate(NoOverlap, next.began, "%s: term %d on %s went on for %v into term %d on %s",
				shard, old.token, old.host, old.ended-next.began, next.token, next.host)
		case old.lastLine > next.firstLine && old.library:
			r.Late++
		case old.lastLine > next.firstLine:
			r.violate(NoOverlap, next.began, "%s: the command of term %d on %s wrote after that of term %d on %s",
				shard, old.token, old.host, next.token, next.host)
		}
	}
}

// termsOf returns one shard's terms in the order in which they began.
func termsOf(records []record.Record) (terms []*term) {
	type key struct {
		host  string
		token uint64
	}
	known := map[key]*term{}
	for line, r := range records {
		if !showsWork(r) {
			continue
		}
		t := known[key{r.Host, r.Token}]
		if t == nil {
			t = &term{host: r.Host, token: r.Token, library: r.Kind == record.Valid, began: r.At, firstLine: line}
			known[key{r.Host, r.Token}], terms = t, append(terms, t)
		}
		t.ended, t.lastLine = r.At, line
	}
	slices.SortStableFunc(terms, func(a, b *term) int { return cmp.Compare(a.began, b.began) })
	return terms
}

// checkCheckpoints checks one shard's checkpoints. Terms are taken in the order of their tokens, since
// a write that succeeds must have landed before any later term's first read, whenever its answer came.
func (r *Report) checkCheckpoints(records []record.Record) {
	records = slices.Clone(records)
	slices.SortStableFunc(records, func(a, b record.Record) int { return cmp.Compare(a.Token, b.Token) })
	var (
		known  record.Checkpoint // the latest that was confirmed or read
		reader uint64            // the latest term to have read
		tried  = map[record.Checkpoint]bool{{}: true}
	)
	for _, step := range records {
		switch value := step.Checkpoint; step.Kind {
		case record.Saving:
			tried[value] = true
			r.Unconfirmed++
		case record.Saved:
			known = value
			r.Saved, r.Unconfirmed = r.Saved+1, r.Unconfirmed-1
		case record.Loaded:
			switch {
			case !tried[value]:
				r.violate(CheckpointsKept, step.At, "%s: term %d read %+v, which no term had written", step.Shard, step.Token, value)
			case value.Before(known):
				r.violate(CheckpointsKept, step.At, "%s: term %d read %+v, which is older than %+v", step.Shard, step.Token, value, known)
			case step.Token == reader && value != known && value.Writer != reader:
				r.violate(CheckpointsKept, step.At, "%s: an earlier term wrote %+v after term %d had read", step.Shard, value, step.Token)
			}
			known, reader = value, step.Token
			r.Loaded++
		default:
		}
	}
}

// TickInterval is the time between the ticks of every scheduled job.
const TickInterval = 2 * time.Second

// checkTicks checks one job's runs, by the order of their writes.
func (r *Report) checkTicks(records []record.Record) {
	var latest, reported int64
	for _, run := range records {
		switch {
		case run.Kind == record.Started && run.Tick <= latest:
			r.violate(TicksOnce, run.At, "%s: %s ran tick %d, after tick %d had run", run.Shard, run.Host, run.Tick, latest)
			reported = run.Tick
		case run.Kind == record.Started:
			if latest != 0 {
				r.Missed += int(time.Duration(run.Tick-latest)*time.Second/TickInterval) - 1
			}
			latest = run.Tick
			r.Runs++
		case run.Kind == record.Running && run.Tick < latest && run.Tick != reported:
			r.violate(TicksOnce, run.At, "%s: tick %d on %s still ran after tick %d had begun", run.Shard, run.Tick, run.Host, latest)
			reported = run.Tick
		}
	}
}

// calmEnding is the last part of a calm spell, in which every shard must show work. It has room for
// two ticks.
const calmEnding = 2 * TickInterval

func (r *Report) checkCalms(records []record.Record) {
	var (
		expected    []string
		began       time.Duration
		first, last = map[string]time.Duration{}, map[string]time.Duration{}
	)
	for _, next := range records {
		switch {
		case next.Kind == record.Expected:
			expected = append(expected, next.Shard)
		case next.Kind == record.Calm:
			began = next.At
			clear(first)
		case showsWork(next) && next.At > began:
			// An idle job shows nothing, so the wait for its next tick would pass for a slow recovery.
			if _, seen := first[next.Shard]; !seen && next.Tick == 0 {
				first[next.Shard] = next.At
			}
			last[next.Shard] = next.At
		case next.Kind == record.CalmOver:
			var slowest time.Duration
			for _, shard := range expected {
				if slowest = max(slowest, first[shard]-began); last[shard] < next.At-calmEnding {
					r.violate(Recovers, next.At, "%s showed no work in the last %v of a calm spell", shard, calmEnding)
				}
			}
			r.Recoveries = append(r.Recoveries, slowest)
		}
	}
	if len(r.Recoveries) == 0 || len(expected) == 0 {
		r.violate(Recovers, 0, "the records hold no whole calm spell with shards to look for")
	}
}

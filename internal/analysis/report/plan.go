package report

import (
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/latency"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/clock"
	"github.com/caucus/caucus/vote"
)

// Plan presents who should lead a network.
type Plan struct {
	*plan.Plan
	Origin Origin
}

// Print writes the ranking, and under it, where a long one does not push it off the screen, the verdict.
func (p Plan) Print(w io.Writer) error {
	if err := p.table().PrintLong(w); err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%-12s%s, by %s\n", "Leader", p.Leader().Name, p.method())
	for _, fact := range p.facts() {
		label := fact.Label
		for _, line := range fact.Lines {
			fmt.Fprintf(&text, "%-12s%s\n", label, line)
			label = ""
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (p Plan) method() string {
	method := p.Election.Rule.String()
	if p.Election.Rule.HasBallots() {
		method += " on " + p.Election.Preference.String() + " delays"
	}
	if len(p.Near) > 0 {
		method += " to " + english.Plural(len(p.Near), "place", "")
	}
	if p.hasPriorities() {
		method = "priority, then " + method
	}
	return method
}

func (p Plan) hasPriorities() bool {
	return p.Leader().Priority != p.Ranking[len(p.Ranking)-1].Priority
}

func (p Plan) table() Table {
	t := Table{TextColumns: 2, Highlight: func(row int) bool { return row == 0 }}
	t.Header = []string{"#", "Site", "Score", "Mean RTT", "Quorum RTT", "Relative error"}
	if p.hasPriorities() {
		t.Header = slices.Insert(t.Header, 2, "Priority")
	}
	for i, s := range p.Ranking {
		score := "-"
		if p.Election.Rule.HasBallots() {
			score = strconv.FormatFloat(s.Score, 'f', p.scoreDecimals(), 64)
		}
		row := []string{strconv.Itoa(i + 1), s.Name, score, p.mean(s), p.quorum(s), "-"}
		if s.Unreached == 0 {
			row[len(row)-1] = fmt.Sprintf("%.1f%%", s.RelativeError)
		}
		if p.hasPriorities() {
			row = slices.Insert(row, 2, strconv.Itoa(s.Priority))
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func (p Plan) scoreDecimals() int {
	if p.Election.Rule == vote.Borda && !slices.ContainsFunc(p.Near, func(t plan.Target) bool { return t.Weight != math.Trunc(t.Weight) }) {
		return 1
	}
	return 2
}

// ms writes a round trip with the precision that this network's scale calls for, or more if it would read as 0.
func (p Plan) ms(d time.Duration) string {
	decimals, ms := 1, clock.Milliseconds(d)
	if p.Leader().MeanRoundTrip < 5*time.Millisecond {
		decimals = 3
	}
	if ms > 0 && ms < math.Pow10(-decimals) {
		return twoDigits(ms) + " ms"
	}
	return fmt.Sprintf("%.*f ms", decimals, ms)
}

func (p Plan) mean(c plan.Candidate) string {
	if c.Unreached > 0 {
		return fmt.Sprintf("%d unreached", c.Unreached)
	}
	return p.ms(c.MeanRoundTrip)
}

func (p Plan) quorum(c plan.Candidate) string {
	if c.NoQuorum {
		return "none"
	}
	return p.ms(c.QuorumRoundTrip)
}

type planFact struct {
	Label string
	Lines []string
}

func (p Plan) facts() []planFact {
	facts := []planFact{{"Saving", []string{p.saving()}}, {"Succession", []string{p.succession()}}}
	var near []string
	for _, target := range p.Near {
		near = append(near, fmt.Sprintf("%s=%v", target.Name, target.Weight))
	}
	for _, list := range []planFact{
		{"Near", near}, {"Unreached", p.Lost}, {"Witnesses", p.Election.Witnesses},
		{"Clients", spellCounts(p.Election.Clients)}, {"Priorities", spellCounts(p.Election.Priorities)},
	} {
		const mostShown = 20
		if all := list.Lines; len(all) > 0 {
			facts = append(facts, planFact{list.Label, []string{latency.ListFirst(all[:min(len(all), mostShown)], len(all))}})
		}
	}
	return append(facts, planFact{"Other rules", p.dissent()})
}

func spellCounts(counts map[string]int) (spelt []string) {
	for _, name := range slices.SortedFunc(maps.Keys(counts), delay.CompareNames) {
		spelt = append(spelt, fmt.Sprintf("%s=%d", name, counts[name]))
	}
	return spelt
}

// hasSaving reports whether the leader has a mean to compare.
func (p Plan) hasSaving() bool { return p.Leader().Unreached == 0 }

func (p Plan) savedPercent() float64 {
	return 100 * float64(p.RandomRoundTrip-p.Leader().MeanRoundTrip) / float64(max(p.RandomRoundTrip, 1))
}

func (p Plan) saving() string {
	if !p.hasSaving() {
		return "unknown: the leader has no figure to some of the places"
	}
	mean := p.Leader().MeanRoundTrip
	against := fmt.Sprintf("a mean round trip of %s, against %s for a random leader", p.ms(mean), p.ms(p.RandomRoundTrip))
	if mean >= p.RandomRoundTrip {
		return "none: " + against
	}
	return fmt.Sprintf("%s (%.0f%%): %s", p.ms(p.RandomRoundTrip-mean), p.savedPercent(), against)
}

func (p Plan) succession() string {
	const mostShown = 6
	if len(p.Succession) == 0 {
		return "none: there is no other candidate"
	}
	text := strings.Join(namesOf(p.Succession[:min(len(p.Succession), mostShown)]), " > ")
	if more := len(p.Succession) - mostShown; more > 0 {
		text += fmt.Sprintf(" > %d more", more)
	}
	return text
}

func namesOf(standings []plan.Candidate) []string {
	names := make([]string, len(standings))
	for i, s := range standings {
		names[i] = s.Name
	}
	return names
}

// dissent has a line for each site that other rules would choose.
func (p Plan) dissent() (lines []string) {
	rules := map[string][]string{}
	for _, d := range p.Dissent {
		rules[d.Winner.Name] = append(rules[d.Winner.Name], d.Rule.String())
	}
	for _, d := range p.Dissent {
		if w := d.Winner; rules[w.Name][0] == d.Rule.String() {
			mean := p.mean(w)
			if w.Unreached == 0 {
				mean = "mean " + mean
			}
			lines = append(lines, fmt.Sprintf("%s would choose %s (%s, quorum %s)", strings.Join(rules[w.Name], ", "), w.Name, mean, p.quorum(w)))
		}
	}
	if lines == nil {
		return []string{"all but random choose the same"}
	}
	return lines
}

// JSON writes the plan as one object, in which an undefined figure is null.
func (p Plan) JSON(w io.Writer) error {
	type node struct {
		Name          string   `json:"name"`
		Score         *float64 `json:"score"`
		Mean          *float64 `json:"mean_rtt_ms"`
		Quorum        *float64 `json:"quorum_rtt_ms"`
		RelativeError *float64 `json:"relative_error"`
		Priority      int      `json:"priority"`
		Unreached     int      `json:"unreached,omitzero"`
	}
	when := func(defined bool, figure float64) *float64 {
		if !defined {
			return nil
		}
		return &figure
	}
	hasOthers := len(p.Members) > 1 || len(p.Near) > 0 || p.Election.Clients[p.Leader().Name] > 0
	nodes := make([]node, len(p.Ranking))
	for i, s := range p.Ranking {
		nodes[i] = node{
			s.Name, when(p.Election.Rule.HasBallots(), s.Score), when(hasOthers && s.Unreached == 0, clock.Milliseconds(s.MeanRoundTrip)),
			when(!s.NoQuorum, clock.Milliseconds(s.QuorumRoundTrip)), when(s.Unreached == 0, s.RelativeError), s.Priority, s.Unreached,
		}
	}
	compared := hasOthers && p.hasSaving()
	dissent := map[vote.Rule]string{}
	for _, d := range p.Dissent {
		dissent[d.Rule] = d.Winner.Name
	}
	return JSON(w, struct {
		Leader     string               `json:"leader"`
		Rule       vote.Rule            `json:"rule"`
		Preference vote.Preference      `json:"preference"`
		Random     *float64             `json:"random_mean_rtt_ms"`
		Saving     *float64             `json:"saving_ms"`
		Dissent    map[vote.Rule]string `json:"other_rules"`
		Witnesses  []string             `json:"witnesses"`
		Near       []plan.Target        `json:"near,omitempty"`
		Succession []string             `json:"succession"`
		Nodes      []node               `json:"nodes"`
	}{
		p.Leader().Name, p.Election.Rule, p.Election.Preference,
		when(compared, clock.Milliseconds(p.RandomRoundTrip)), when(compared, clock.Milliseconds(p.RandomRoundTrip-p.Leader().MeanRoundTrip)),
		dissent, append([]string{}, p.Election.Witnesses...), p.Near, namesOf(p.Succession), nodes,
	})
}

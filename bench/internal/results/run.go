//go:build linux

package results

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// These parts are made of trials.
const (
	FailoverPart = "failover"
	CurvePart    = "curve"
	FaultsPart   = "faults"
)

// Run holds the latest results of each part.
type Run struct {
	Parts []Part `json:"parts"`
}

// Part is what one part of the benchmark reported.
type Part struct {
	Name     string        `json:"name"`
	Date     time.Time     `json:"date"`
	Took     time.Duration `json:"took_ns"`
	Machine  string        `json:"machine"`
	Settings Settings      `json:"settings"`
	Records  []Record      `json:"records"`
}

// Record is one report.
type Record struct {
	Sample  *Sample `json:"sample,omitempty"`
	Figure  *Figure `json:"figure,omitempty"`
	Skipped string  `json:"skipped,omitempty"`
	Failed  string  `json:"failed,omitempty"`
}

// Figure is one measurement for a cell of a table.
type Figure struct {
	Table  string  `json:"table"`
	Row    string  `json:"row"`
	Column string  `json:"column"`
	Value  float64 `json:"value"`
}

// Load reads what Save wrote.
func Load(path string) (run Run, err error) {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &run) != nil {
		err = fmt.Errorf("%s holds no results of the benchmark", path)
	}
	return run, err
}

// Save writes the results as JSON.
func (r Run) Save(path string) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o644)
}

// Put adds a part, in place of any earlier one of its name.
func (r *Run) Put(part Part) {
	r.Parts = append(slices.DeleteFunc(r.Parts, func(p Part) bool { return p.Name == part.Name }), part)
}

// Failures names what gave no measurement. A bad result is no error.
func (r Run) Failures() (err error) {
	for _, part := range r.Parts {
		for _, record := range part.Records {
			if record.Failed != "" {
				err = errors.Join(err, fmt.Errorf("%s: %s", part.Name, record.Failed))
			}
		}
	}
	return err
}

func (r Run) samples(name string) (all samples) {
	for _, part := range r.Parts {
		for _, record := range part.Records {
			if part.Name == name && record.Sample != nil {
				all = append(all, *record.Sample)
			}
		}
	}
	slices.SortFunc(all, func(a, b Sample) int { return cmp.Compare(a.Order, b.Order) })
	return all
}

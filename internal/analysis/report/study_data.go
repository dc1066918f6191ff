package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"reflect"
	"strconv"

	"github.com/caucus/caucus/study"
)

// studyRecord is a cell as programs see it. Its tags name the JSON fields and the CSV columns alike.
type studyRecord struct {
	Timing                  study.Timing `json:"timing"`
	Nodes                   int          `json:"nodes"`
	Connect                 float64      `json:"connect"`
	Fail                    float64      `json:"fail"`
	Rule                    string       `json:"rule"`
	Preference              string       `json:"preference"`
	Error                   measure      `json:"error"`
	ErrorMargin             measure      `json:"error_ci95"`
	Optimal                 measure      `json:"p_optimal"`
	OptimalMargin           measure      `json:"p_optimal_ci95"`
	RobustnessError         measure      `json:"robustness_error"`
	RobustnessErrorMargin   measure      `json:"robustness_error_ci95"`
	RobustnessOptimal       measure      `json:"robustness_optimal"`
	RobustnessOptimalMargin measure      `json:"robustness_optimal_ci95"`
	Split                   measure      `json:"split"`
	Trials                  int          `json:"trials"`
}

func preferenceName(s study.Strategy) string {
	if !s.Rule.HasBallots() {
		return "none"
	}
	return s.Preference.String()
}

// measure is a figure that may be undefined: null in JSON, and empty in CSV.
type measure float64

func (m measure) String() string {
	if math.IsNaN(float64(m)) {
		return ""
	}
	return strconv.FormatFloat(rounded(float64(m), 8), 'f', -1, 64)
}

func (m measure) MarshalJSON() ([]byte, error) {
	if text := m.String(); text != "" {
		return []byte(text), nil
	}
	return []byte("null"), nil
}

// rounded never returns a negative zero, which would print with its sign.
func rounded(value float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(value*scale)/scale + 0
}

func (s Study) records() []studyRecord {
	records := make([]studyRecord, len(s.Cells))
	for i, c := range s.Cells {
		records[i] = studyRecord{
			c.Timing, c.Nodes, c.Connect, c.Fail, c.Rule.String(), preferenceName(c.Strategy),
			measure(c.Error.Value), measure(c.Error.Margin), measure(c.Optimal.Value), measure(c.Optimal.Margin),
			measure(c.RobustnessError.Value), measure(c.RobustnessError.Margin),
			measure(c.RobustnessOptimal.Value), measure(c.RobustnessOptimal.Margin), measure(c.Split), c.Trials,
		}
	}
	return records
}

// JSON writes every cell, and the seed that gives them again.
func (s Study) JSON(w io.Writer) error {
	return JSON(w, map[string]any{"seed": s.Seed, "cells": s.records()})
}

// CSV writes a row for every cell.
func (s Study) CSV(w io.Writer) error {
	rows := make([][]string, 1+len(s.Cells))
	for field := range reflect.TypeFor[studyRecord]().Fields() {
		rows[0] = append(rows[0], field.Tag.Get("json"))
	}
	for i, record := range s.records() {
		for _, value := range reflect.ValueOf(record).Fields() {
			rows[i+1] = append(rows[i+1], fmt.Sprint(value))
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

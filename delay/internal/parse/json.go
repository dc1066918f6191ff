package parse

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// deepest bounds the search for figures, each level of which may scan the whole file.
const deepest = 6

// looksLikeJSON tells JSON, even under a comment, from a table under a title such as "[ms]".
func looksLikeJSON(text string) bool {
	for strings.HasPrefix(text, "//") {
		_, text, _ = strings.Cut(text, "\n")
		text = strings.TrimSpace(text)
	}
	inner := strings.TrimSpace(text[min(len(text), 1):])
	return strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[") && (inner == "" || strings.ContainsRune(`[]{"`, rune(inner[0])))
}

// find is a value that holds latencies, and the way to read it.
type find struct {
	path string
	unit time.Duration
	read func(*reader) error
}

func (r *reader) readJSON(text string) error {
	root, err := parseJSON(text)
	if err != nil {
		return err
	}
	finds := r.search(root, gjson.Result{}, find{unit: r.unit}, 0)
	if len(finds) == 0 {
		return errors.New(`it holds no latencies between named sites; write {"a": {"b": 12.5}, "b": {…}} or [{"from": "a", "to": "b", "rtt": 12.5}]`)
	}
	chosen := 0
	if len(finds) > 1 {
		paths, all := make([]string, len(finds)), make([]int, len(finds))
		for i, f := range finds {
			paths[i], all[i] = f.path, i
		}
		if chosen, err = r.choose(paths, all); err != nil {
			return err
		}
		r.result.Column, r.Column = paths[chosen], ""
	}
	r.result.Format, r.unit = "JSON", finds[chosen].unit
	return finds[chosen].read(r)
}

// parseJSON takes one value, or a sequence of them as in JSON Lines, which it makes an array.
func parseJSON(text string) (gjson.Result, error) {
	var values []string
	for rest := strings.TrimSpace(text); rest != ""; {
		value := rest
		if line, _, _ := strings.Cut(rest, "\n"); len(values) > 0 || len(line) < len(rest) && json.Valid([]byte(line)) {
			value = line
		}
		if !json.Valid([]byte(value)) {
			return gjson.Result{}, explainSyntax(text, len(strings.TrimRight(text, " \t\r\n"))-len(rest), value)
		}
		values, rest = append(values, value), strings.TrimSpace(rest[len(value):])
	}
	if len(values) == 1 {
		return gjson.Parse(values[0]), nil
	}
	return gjson.Parse("[" + strings.Join(values, ",") + "]"), nil
}

func explainSyntax(text string, offset int, value string) error {
	err := json.Unmarshal([]byte(value), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset += int(syntax.Offset)
	}
	line := 1 + strings.Count(text[:min(max(offset-1, 0), len(text))], "\n")
	return fmt.Errorf("line %d: %w; JSON has no comments, trailing commas or NaN, and writes null for \"not measured\"", line, err)
}

// search returns the values at or under this one that hold latencies.
func (r *reader) search(value, parent gjson.Result, here find, depth int) (finds []find) {
	if value.IsArray() {
		if here.read = arrayReader(value, parent); here.read != nil {
			return []find{here}
		}
		return nil
	}
	if !value.IsObject() || depth == deepest {
		return nil
	}
	fields := members(value, r.widest())
	for _, field := range fields {
		here.unit = cmp.Or(declaredUnit(field), here.unit)
	}
	here.read = func(r *reader) error { return r.readNested(fields) }
	if isKeyedBySite(fields) {
		return []find{here}
	}
	for _, field := range fields {
		inner := find{path: strings.TrimPrefix(here.path+"."+field.name, "."), unit: here.unit}
		if senseOf(field.name)&(saysDelay|saysMean|saysMedian) != 0 {
			inner.unit = cmp.Or(unitOfColumn(field.name), here.unit)
		}
		finds = append(finds, r.search(field.value, value, inner, depth+1)...)
	}
	if len(finds) == 0 && isStar(fields) {
		return []find{here}
	}
	return finds
}

type member struct {
	name  string
	value gjson.Result
}

// members returns the first fields of an object, or items of an array.
func members(value gjson.Result, most int) (list []member) {
	if value.Type == gjson.JSON {
		for name, item := range value.ForEach {
			if list = append(list, member{name.Str, item}); len(list) == most {
				break
			}
		}
	}
	return list
}

func isMetadata(name string) bool {
	return slices.Contains([]string{"meta", "metadata", "_meta", "info", "unit", "units"}, strings.ToLower(name))
}

func declaredUnit(field member) time.Duration {
	if !isMetadata(field.name) {
		return 0
	}
	if field.value.IsObject() {
		return unitOfColumn(cmp.Or(field.value.Get("unit").Str, field.value.Get("units").Str))
	}
	return unitOfColumn(field.value.Str)
}

// cellOf returns a value as a table would hold it.
func cellOf(value gjson.Result) string {
	if value.Type == gjson.String {
		return strings.TrimSpace(value.Str)
	}
	if value.Type == gjson.Null {
		return ""
	}
	return value.Raw
}

// arrayReader returns the way to read an array, or nil if it holds no latencies.
func arrayReader(array, parent gjson.Result) func(*reader) error {
	items := members(array, fewRows)
	switch {
	case len(items) == 0:
		return nil
	case items[0].value.IsArray():
		return func(r *reader) error { return r.readTable(r.grid(array, parent)) }
	case slices.ContainsFunc(items, func(item member) bool { return peerList(item.value).Exists() }):
		return func(r *reader) error { return r.readNested(sitesWithPeers(members(array, r.widest()))) }
	case slices.ContainsFunc(items, func(item member) bool { return isPairRecord(item.value) }):
		return func(r *reader) error {
			t := r.records(array)
			t.sample()
			return r.readEdges(t, t.head[0], t.head[1:])
		}
	case isMatrixRow(items[0].value):
		return func(r *reader) error { return r.readTable(r.records(array)) }
	}
	return nil
}

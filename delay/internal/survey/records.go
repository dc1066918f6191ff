package survey

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// mostFields bounds the columns that records make.
const mostFields = 256

// isKeyedBySite reports whether an object's fields are sites: the names inside them are theirs again.
func isKeyedBySite(fields []member) bool {
	outer := map[string]bool{}
	for _, field := range fields {
		outer[Key(field.name)] = field.value.Type == gjson.JSON && !isMetadata(field.name)
	}
	for _, field := range fields[:min(len(fields), mostTitleRows)] {
		if !field.value.IsObject() || isMetadata(field.name) {
			continue
		}
		for name, inner := range field.value.ForEach {
			if key := Key(name.Str); outer[key] && key != Key(field.name) && isMeasurement(inner) {
				return true
			}
		}
	}
	return false
}

// isMeasurement reports whether a value is a figure, a list of samples, or an object of statistics.
func isMeasurement(value gjson.Result) bool {
	return value.Type != gjson.JSON || slices.ContainsFunc(members(value, mostFields), func(m member) bool { return m.value.Type != gjson.JSON })
}

// readNested reads {"a": {"b": 12.5}}, where a list of samples or an object of statistics may stand for the figure.
func (r *reader) readNested(sites []member) error {
	if len(sites) == r.widest() {
		return tooManySites(r.MaxSites)
	}
	statistic := ""
	for _, from := range sites {
		if !from.value.IsObject() || isMetadata(from.name) {
			r.skipped = append(r.skipped, "field "+quote(from.name))
			continue
		}
		for to, value := range from.value.ForEach {
			var err error
			if value.IsObject() {
				value, err = r.pickStatistic(value, &statistic)
			}
			for _, sample := range value.ForEach { // a figure alone is its own one sample
				err = cmp.Or(err, r.readPair(from.name, to.Str, cellOf(sample), r.unit))
			}
			if err != nil {
				return fmt.Errorf("from %s to %s: %w", quote(from.name), quote(to.Str), err)
			}
		}
	}
	if r.Column != "" && statistic == "" {
		return fmt.Errorf("it has one figure for each pair; leave out --column %s", quote(r.Column))
	}
	return nil
}

// pickStatistic returns one field of an object such as {"min": 1, "avg": 2}. The first object that has
// figures settles which.
func (r *reader) pickStatistic(object gjson.Result, chosen *string) (gjson.Result, error) {
	if *chosen == "" {
		var names []string
		var candidates []int
		for i, field := range members(object, mostFields) {
			if names = append(names, field.name); isNumber(cellOf(field.value)) || field.value.IsArray() {
				candidates = append(candidates, i)
			}
		}
		if len(candidates) == 0 {
			return gjson.Result{}, nil
		}
		c, err := r.choose(names, candidates)
		if err != nil {
			return gjson.Result{}, err
		}
		*chosen, r.survey.Column = names[c], names[c]
		r.unit = cmp.Or(unitOfColumn(names[c]), unitOfColumn(object.Get("unit").Str), r.unit)
	}
	return object.Get(gjson.Escape(*chosen)), nil
}

// flatten yields a record's plain fields, and those of the objects inside it under names like "rtt.avg".
func flatten(record gjson.Result, prefix string, yield func(name, cell string)) {
	for name, value := range record.ForEach {
		if value.Type != gjson.JSON {
			yield(prefix+name.Str, cellOf(value))
		} else if prefix == "" && value.IsObject() {
			flatten(value, name.Str+".", yield)
		}
	}
}

// fieldNames returns a record's flattened names.
func fieldNames(record gjson.Result) (names []string) {
	flatten(record, "", func(name, _ string) {
		if len(names) < mostFields {
			names = append(names, name)
		}
	})
	return names
}

// isPairRecord reports whether a record could hold measurements: it has two sites and a figure, or one
// site and a list of its peers.
func isPairRecord(record gjson.Result) bool {
	if !record.IsObject() {
		return false
	}
	names := fieldNames(record)
	from, to := namedEnds(names)
	return len(from) > 0 && len(to) > 0 || peersOf(record).Exists() ||
		len(names) >= 3 && slices.ContainsFunc(names, func(name string) bool { return senseOf(name)&saysDelay != 0 })
}

// peersOf returns the list in {"region": "a", "averages": [{"regionTo": "b", "average": 12.5}]}.
func peersOf(record gjson.Result) gjson.Result {
	for _, field := range members(record, mostFields) {
		if first := members(field.value, 1); field.value.IsArray() && len(first) > 0 {
			if _, to := namedEnds(fieldNames(first[0].value)); len(to) > 0 {
				return field.value
			}
		}
	}
	return gjson.Result{}
}

// readRecords reads an array of objects as an edge list with a column for each field.
func (r *reader) readRecords(records iter.Seq2[gjson.Result, gjson.Result]) error {
	var header []string
	columns, listed := map[string]int{}, false
	learn := func(name, _ string) {
		if _, known := columns[name]; !known && len(header) < mostFields {
			columns[name], header = len(header), append(header, name)
		}
	}
	for i, record := range records {
		flatten(record, "", learn)
		for _, peer := range members(peersOf(record), mostTitleRows) {
			listed = true
			flatten(peer.value, "peer.", learn)
		}
		if i.Num == 1000 {
			break
		}
	}
	t := &table{noun: "record", rows: func(yield func(row) bool) {
		next := row{cells: make([]string, len(header))}
		set := func(name, cell string) {
			if c, known := columns[name]; known {
				next.cells[c] = cell
			}
		}
		for _, record := range records {
			next.at++
			clear(next.cells)
			flatten(record, "", set)
			if !listed {
				if !yield(next) {
					return
				}
				continue
			}
			own := slices.Clone(next.cells)
			for _, peer := range members(peersOf(record), -1) {
				copy(next.cells, own)
				if flatten(peer.value, "peer.", set); !yield(next) {
					return
				}
			}
		}
	}}
	t.sample()
	shown := make([]string, len(header))
	for c, name := range header {
		shown[c] = strings.TrimPrefix(name, "peer.")
	}
	return r.readEdges(t, row{cells: shown}, t.head)
}

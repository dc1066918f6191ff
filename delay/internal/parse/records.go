package parse

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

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

// isPairRecord reports whether a record could hold two sites and a figure.
func isPairRecord(record gjson.Result) bool {
	names := fieldNames(record)
	from, to := namedEnds(names)
	return record.IsObject() && len(names) >= 3 &&
		(len(from) > 0 && len(to) > 0 || slices.ContainsFunc(names, func(name string) bool { return senseOf(name)&saysDelay != 0 }))
}

// isMatrixRow reports whether a record is like {"site": "a", "a": 0, "b": 12.5}.
func isMatrixRow(record gjson.Result) bool {
	return slices.ContainsFunc(members(record, 1), func(first member) bool {
		return first.value.Str != "" && record.Get(gjson.Escape(first.value.Str)).Exists()
	})
}

// records makes a table of an array of objects, with a column for each field of the first ones.
func records(items list) *table {
	var header []string
	columns := map[string]int{}
	for _, record := range items.first {
		flatten(record, "", func(name, _ string) {
			if _, known := columns[name]; !known && len(header) < widest {
				columns[name], header = len(header), append(header, name)
			}
		})
	}
	return newTable("record", func(yield func(row) bool) {
		if !yield(row{cells: header}) {
			return
		}
		next := row{cells: make([]string, len(header))}
		for record := range items.all {
			clear(next.cells)
			flatten(record, "", func(name, cell string) {
				if c, known := columns[name]; known {
					next.cells[c] = cell
				}
			})
			if next.at++; !yield(next) {
				return
			}
		}
	})
}

// gridLabels returns the labels that stand beside an array of arrays, as pandas writes them.
func gridLabels(firstRow, parent gjson.Result) (header, labels []string) {
	for _, sibling := range members(parent, widest) {
		var names []string
		for _, item := range members(sibling.value, widest) {
			if item.value.IsObject() {
				item.value = item.value.Get("name")
			}
			names = append(names, cellOf(item.value))
		}
		switch strings.ToLower(sibling.name) {
		case "index", "rows", "sources":
			labels = names
		case "columns", "destinations", "targets":
			header = names
		case "names", "labels", "sites", "nodes", "regions", "hosts", "cities", "locations":
			header, labels = names, names
		}
	}
	first := members(firstRow, widest)
	// A list of sites beside rows such as ["a", "b", 12.5] is no header.
	isEdge := slices.ContainsFunc(first, func(m member) bool { return classify(cellOf(m.value)) == prose })
	switch {
	case len(header) != len(first) || isEdge && slices.Equal(header, labels):
		return nil, nil
	case labels == nil || isEdge:
		return header, nil
	}
	return append([]string{"site"}, header...), labels
}

// grid makes a table of an array of arrays.
func grid(items list, parent gjson.Result) *table {
	header, labels := gridLabels(items.first[0], parent)
	return newTable("row", func(yield func(row) bool) {
		if !yield(row{at: 0, cells: header}) {
			return
		}
		next := row{}
		for item := range items.all {
			if next.cells = next.cells[:0]; next.at < len(labels) {
				next.cells = append(next.cells, labels[next.at])
			}
			for _, cell := range item.ForEach {
				if next.cells = append(next.cells, cellOf(cell)); len(next.cells) == widest {
					break
				}
			}
			if next.at++; !yield(next) {
				return
			}
		}
	})
}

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

// fieldNames returns the first flattened names of some records, once each, and the place of each among them.
func fieldNames(most int, records ...gjson.Result) (names []string, places map[string]int) {
	places = map[string]int{}
	for _, record := range records {
		flatten(record, "", func(name, _ string) {
			if _, known := places[name]; !known && len(names) < most {
				places[name], names = len(names), append(names, name)
			}
		})
	}
	return names, places
}

// isPairRecord reports whether a record could hold two sites and a figure.
func isPairRecord(record gjson.Result) bool {
	names, _ := fieldNames(mostFields, record)
	from, to := namedEnds(names)
	return record.IsObject() && len(names) >= 3 &&
		(len(from) > 0 && len(to) > 0 || slices.ContainsFunc(names, func(name string) bool { return senseOf(name)&saysDelay != 0 }))
}

// isMatrixRow reports whether a record is like {"site": "a", "a": 0, "b": 12.5}.
func isMatrixRow(record gjson.Result) bool {
	return slices.ContainsFunc(members(record, 1), func(first member) bool {
		return first.value.Str != "" && fieldOf(record, first.value.Str).Exists()
	})
}

// records makes a table of an array of objects, with a column for each field of the first ones.
func records(items list) *table {
	header, columns := fieldNames(widest, items.first...)
	return tableOf("record", header, items, func(cells []string, _ int, record gjson.Result) []string {
		cells = append(cells, make([]string, len(header))...)
		flatten(record, "", func(name, cell string) {
			if c, known := columns[name]; known {
				cells[c] = cell
			}
		})
		return cells
	})
}

// tableOf makes a row of each item, by a function that appends the cells of the item at an index.
func tableOf(noun string, header []string, items list, appendCells func([]string, int, gjson.Result) []string) *table {
	return newTable(noun, func(yield func([]row) bool) {
		if !yield([]row{{cells: header}}) {
			return
		}
		one := []row{{}}
		for item := range items.all {
			next := &one[0]
			if next.cells, next.at = appendCells(next.cells[:0], next.at, item), next.at+1; !yield(one) {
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
	isEdge := slices.ContainsFunc(first, func(m member) bool { return isProse(cellOf(m.value)) })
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
	return tableOf("row", header, items, func(cells []string, i int, item gjson.Result) []string {
		if i < len(labels) {
			cells = append(cells, labels[i])
		}
		for _, cell := range item.ForEach {
			if cells = append(cells, cellOf(cell)); len(cells) == widest {
				break
			}
		}
		return cells
	})
}

package parse

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// siteRecords is the layout of a list with a record for each site, which holds its peers in a list or
// a map: {"from": "a", "rtts": {"b": 12.5}}.
type siteRecords struct {
	// name is the field that names the site, and peers are those that could hold its figures.
	name  string
	peers []string
}

// fieldsOf yields the fields of the records that are objects.
func fieldsOf(records []gjson.Result) iter.Seq[member] {
	return func(yield func(member) bool) {
		for _, record := range records {
			for _, field := range members(record, mostFields) {
				if record.IsObject() && !yield(field) {
					return
				}
			}
		}
	}
}

// scalarFields returns the names of the fields that could name a site, and the values that each takes.
func scalarFields(records []gjson.Result) (names []string, values map[string][]string) {
	values = map[string][]string{}
	for field := range fieldsOf(records) {
		if (field.value.Type == gjson.String || field.value.Type == gjson.Number) && !isMetadata(field.name) && len(names) < mostFields {
			names = appendNew(names, field.name)
			values[field.name] = append(values[field.name], latency.Key(cellOf(field.value)))
		}
	}
	return names, values
}

func findSiteRecords(records []gjson.Result) (layout siteRecords, found bool) {
	scalars, values := scalarFields(records)
	from, to := namedEnds(scalars)
	if len(scalars) == 0 || len(from) > 0 && len(to) > 0 {
		return layout, false
	}
	// A list of peers looks like one by itself, and so may a map if nothing else in the record could be the peer.
	withMaps := len(to) == 0 && (len(from) > 0 || len(scalars) == 1)
	inFields := map[string][]string{}
	for field := range fieldsOf(upTo(records, fewRows)) {
		likely := !isMetadata(field.name) && (field.value.IsArray() || withMaps && holdsSites(field))
		for name, value := range peers(field.value) {
			if key := latency.Key(name); isMeasurement(value) {
				inFields[key] = appendNew(inFields[key], field.name)
			}
			if likely {
				layout.peers = appendNew(layout.peers, field.name)
			}
		}
	}
	// A field whose values are also peers' names proves the layout.
	best := -1
	for _, name := range scalars {
		var fields []string
		for _, value := range distinct(values[name]) {
			fields = append(fields, inFields[value]...)
		}
		if rank := len(fields)*int(saysUnknown) + 2*int(senseOf(name)&(saysFrom|saysName)) + min(countProse(values[name]), 1); rank > best {
			if layout.name, best = name, rank; len(fields) > 0 {
				layout.peers = distinct(fields)
			}
		}
	}
	return layout, len(layout.peers) > 0
}

// holdsSites reports whether an object is named as one of figures would be, and its fields could all be sites.
func holdsSites(object member) bool {
	named := typicality(object.name) > 0 || senseOf(object.name) == saysTo ||
		slices.Contains([]string{"peers", "targets", "destinations", "neighbours", "neighbors", "measurements", "results"}, latency.Key(object.name))
	return named && object.value.IsObject() && !slices.ContainsFunc(members(object.value, fewRows), func(field member) bool {
		return !couldBeSite(field.name) || field.value.Type == gjson.String && isProse(field.value.Str)
	})
}

func (r *reader) readSiteRecords(layout siteRecords, records list) error {
	field := layout.peers[0]
	if len(layout.peers) > 1 || latency.Key(r.wanted) == latency.Key(field) {
		chosen, err := r.chooseAmong(layout.peers)
		if err != nil {
			return err
		}
		field = layout.peers[chosen]
	}
	if sense := senseOf(field); sense&saysTypical != 0 || sense == saysUnit {
		r.unit = cmp.Or(unitOfColumn(field), r.unit)
	}
	r.unit = cmp.Or(unitOfColumn(records.first[0].Get("unit").Str), r.unit)
	return r.readNested(func(yield func(member) bool) {
		for record := range records.all {
			if !yield(member{cellOf(fieldOf(record, layout.name)), fieldOf(record, field)}) {
				return
			}
		}
	})
}

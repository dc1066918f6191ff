package parse

import (
	"cmp"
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

// scalarFields returns the names of the fields that could name a site, and the values that each takes.
func scalarFields(records []gjson.Result) (names []string, values map[string][]string) {
	values = map[string][]string{}
	for _, record := range records {
		for _, field := range members(record, mostFields) {
			if !record.IsObject() || field.value.Type != gjson.String && field.value.Type != gjson.Number || isMetadata(field.name) || len(names) == mostFields {
				continue
			}
			if values[field.name] == nil {
				names = append(names, field.name)
			}
			values[field.name] = append(values[field.name], latency.Key(cellOf(field.value)))
		}
	}
	return names, values
}

// peerFields returns each peer's name with the fields in which it was seen, and the fields that look like
// peers by themselves: lists of them and, if asked, maps.
func peerFields(records []gjson.Result, withMaps bool) (inFields map[string][]string, plausible []string) {
	inFields = map[string][]string{}
	for _, record := range records {
		for _, field := range members(record, mostFields) {
			likely := !isMetadata(field.name) && (field.value.IsArray() || withMaps && holdsSites(field))
			for name, value := range peers(field.value) {
				if key := latency.Key(name); isMeasurement(value) && !slices.Contains(inFields[key], field.name) {
					inFields[key] = append(inFields[key], field.name)
				}
				if likely && !slices.Contains(plausible, field.name) {
					plausible = append(plausible, field.name)
				}
			}
		}
	}
	return inFields, plausible
}

func findSiteRecords(records []gjson.Result) (layout siteRecords, found bool) {
	scalars, values := scalarFields(records)
	from, to := namedEnds(scalars)
	if len(scalars) == 0 || len(from) > 0 && len(to) > 0 {
		return layout, false
	}
	var inFields map[string][]string
	inFields, layout.peers = peerFields(records[:min(len(records), fewRows)], len(to) == 0 && (len(from) > 0 || len(scalars) == 1))
	// A field whose values are also peers' names proves the layout.
	var proven []string
	best := -1
	for _, name := range scalars {
		var fields []string
		for _, value := range slices.Compact(slices.Sorted(slices.Values(values[name]))) {
			fields = append(fields, inFields[value]...)
		}
		if rank := len(fields)*int(saysUnknown) + 2*int(senseOf(name)&(saysFrom|saysName)) + min(countProse(values[name]), 1); rank > best {
			layout.name, best, proven = name, rank, fields
		}
	}
	if len(proven) > 0 {
		layout.peers = slices.Compact(slices.Sorted(slices.Values(proven)))
	}
	return layout, len(layout.peers) > 0
}

// holdsSites reports whether an object is named as one of figures would be, and its fields could all be sites.
func holdsSites(object member) bool {
	named := typicality(object.name) > 0 || senseOf(object.name) == saysTo ||
		slices.Contains([]string{"peers", "targets", "destinations", "neighbours", "neighbors", "measurements", "results"}, latency.Key(object.name))
	return named && object.value.IsObject() && !slices.ContainsFunc(members(object.value, fewRows), func(field member) bool {
		return !couldBeSite(field.name) || field.value.Type == gjson.String && classify(field.value.Str) == prose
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
			if !yield(member{cellOf(record.Get(gjson.Escape(layout.name))), record.Get(gjson.Escape(field))}) {
				return
			}
		}
	})
}

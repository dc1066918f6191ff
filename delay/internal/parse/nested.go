package parse

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// mostFields is how many of a record's fields are looked at to judge it.
const mostFields = 256

// peers yields what one site measured, from {"b": 12.5} or from [{"to": "b", "rtt": 12.5}].
func peers(site gjson.Result) iter.Seq2[string, gjson.Result] {
	return func(yield func(string, gjson.Result) bool) {
		if site.IsObject() {
			site.ForEach(func(name, value gjson.Result) bool { return yield(name.Str, value) })
		} else if site.IsArray() {
			// The items must name a peer, but no sender.
			names := namesOf(members(site.Get("0"), mostFields))
			if from, to := namedEnds(names); len(from) == 0 && len(to) > 0 {
				site.ForEach(func(_, item gjson.Result) bool { return yield(cellOf(fieldOf(item, names[to[0]])), item) })
			}
		}
	}
}

// isKeyedBySite reports whether an object's fields are sites: the names inside them are theirs again.
func isKeyedBySite(fields []member) bool {
	outer := map[string]bool{}
	for _, field := range fields {
		outer[latency.Key(field.name)] = field.value.Type == gjson.JSON && !isMetadata(field.name)
	}
	for _, field := range upTo(fields, fewRows) {
		own := latency.Key(field.name)
		for name, inner := range peers(field.value) {
			if key := latency.Key(name); outer[own] && outer[key] && key != own && isMeasurement(inner) {
				return true
			}
		}
	}
	return false
}

// isStar reports whether fields are sites although no name recurs, as in {"a": {"b": 1, "c": 2}}.
// Then no name may be one that programs give to fields.
func isStar(fields []member) bool {
	return len(fields) > 0 && !slices.ContainsFunc(fields, func(field member) bool {
		inner := members(field.value, fewRows)
		return !couldBeSite(field.name) || len(inner) == 0 ||
			slices.ContainsFunc(inner, func(m member) bool { return !couldBeSite(m.name) || m.value.Type != gjson.Number })
	})
}

// isMeasurement reports whether a value is a figure, a list of samples, or an object of statistics.
func isMeasurement(value gjson.Result) bool {
	return value.Type != gjson.JSON || slices.ContainsFunc(members(value, mostFields), func(m member) bool { return m.value.Type != gjson.JSON })
}

// readNested reads {"a": {"b": 12.5}}, where a list of samples or an object of statistics may stand for the figure.
func (r *reader) readNested(sites iter.Seq[member]) error {
	statistic := ""
	for from := range sites {
		if from.value.Type != gjson.JSON || isMetadata(from.name) {
			r.skip(func() string { return "field " + quote(from.name) })
			continue
		}
		for to, value := range peers(from.value) {
			var err error
			if value.IsObject() {
				value, err = r.pickStatistic(value, &statistic)
			}
			for _, sample := range value.ForEach { // a figure alone is its own one sample
				figure, wrong := r.figure(cellOf(sample), r.unit)
				err = cmp.Or(err, wrong, r.addPair(from.name, to, figure))
			}
			if err != nil {
				return fmt.Errorf("from %s to %s: %w", quote(from.name), quote(to), err)
			}
		}
	}
	if r.wanted != "" && statistic == "" {
		return fmt.Errorf("it has one figure for each pair; leave out --column %s", quote(r.wanted))
	}
	return nil
}

// pickStatistic returns one field of an object such as {"min": 1, "avg": 2}. The first object that has
// figures settles which.
func (r *reader) pickStatistic(object gjson.Result, chosen *string) (gjson.Result, error) {
	if *chosen == "" {
		fields := members(object, mostFields)
		names := namesOf(fields)
		c, err := r.choose(names, func(i int) bool {
			return (isNumber(cellOf(fields[i].value)) || fields[i].value.IsArray()) && senseOf(names[i])&saysTo == 0
		})
		if errors.Is(err, errNoFigures) {
			return gjson.Result{}, nil
		} else if err != nil {
			return gjson.Result{}, err
		}
		*chosen, r.column = names[c], names[c]
		r.unit = cmp.Or(unitOfColumn(names[c]), unitOfColumn(object.Get("unit").Str), r.unit)
	}
	return fieldOf(object, *chosen), nil
}

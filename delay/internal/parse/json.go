package parse

import (
	"cmp"
	"errors"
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

// find is a value that holds latencies: an object's fields, which are sites, or else a list.
type find struct {
	path     string
	unit     time.Duration
	sites    []member
	items    list
	readList func(*reader, list) error
}

// readBest reads the one find, or the one whose name means the typical delay.
func (r *reader) readBest(finds []find) (err error) {
	if len(finds) == 0 {
		return errors.New(`it holds no latencies between named sites; write {"a": {"b": 12.5}, "b": {…}} or [{"from": "a", "to": "b", "rtt": 12.5}]`)
	}
	chosen := 0
	if len(finds) > 1 {
		var paths []string
		for _, f := range finds {
			paths = append(paths, f.path)
		}
		if chosen, err = r.chooseAmong(paths); err != nil {
			return err
		}
	}
	best := finds[chosen]
	switch r.unit = best.unit; {
	case best.readList != nil:
		return best.readList(r, best.items)
	case len(best.sites) == widest:
		return errTooManySites
	}
	return r.readNested(slices.Values(best.sites))
}

func searchRoot(root gjson.Result) []find {
	top := find{unit: time.Millisecond}
	if finds := search(root, gjson.Result{}, top, 0); len(finds) > 0 || !root.IsObject() {
		return finds
	}
	// A file for each source may hold just that site's record, and JSON Lines may have one line.
	alone := []gjson.Result{root}
	from, to := namedEnds(namesOf(members(root, mostFields)))
	if _, bySite := findSiteRecords(alone); bySite || len(from) > 0 && len(to) > 0 {
		return findInList(list{first: alone, all: slices.Values(alone)}, gjson.Result{}, top)
	}
	return nil
}

// search returns the values at or under this one that hold latencies.
func search(value, parent gjson.Result, here find, depth int) (finds []find) {
	if value.IsArray() {
		return findInList(listOf(value), parent, here)
	}
	if !value.IsObject() || depth == deepest {
		return nil
	}
	here.sites = members(value, widest)
	for _, field := range here.sites {
		here.unit = cmp.Or(declaredUnit(field), here.unit)
	}
	if isKeyedBySite(here.sites) {
		return []find{here}
	}
	if finds = here.searchEachSite(); len(finds) > 0 {
		return finds
	}
	for _, field := range here.sites {
		finds = append(finds, search(field.value, value, here.under(field.name), depth+1)...)
	}
	if len(finds) == 0 && isStar(here.sites) {
		return []find{here}
	}
	return finds
}

// under returns where a field lies, and its unit.
func (f find) under(name string) find {
	inner := find{path: strings.TrimPrefix(f.path+"."+name, "."), unit: f.unit}
	if senseOf(name)&saysTypical != 0 {
		inner.unit = cmp.Or(unitOfColumn(name), f.unit)
	}
	return inner
}

// searchEachSite finds peers that lie one field down in each site, as in {"a": {"rtts": {"b": 12.5}}}.
func (f find) searchEachSite() (finds []find) {
	if len(f.sites) < 2 || !f.sites[0].value.IsObject() {
		return nil
	}
	for _, field := range members(f.sites[0].value, fewRows) {
		if field.value.Type != gjson.JSON {
			continue
		}
		inner := f.under(field.name)
		for _, site := range f.sites {
			inner.sites = append(inner.sites, member{site.name, fieldOf(site.value, field.name)})
		}
		if isKeyedBySite(inner.sites) {
			finds = append(finds, inner)
		}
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

func fieldOf(object gjson.Result, name string) gjson.Result { return object.Get(gjson.Escape(name)) }

func namesOf(fields []member) (names []string) {
	for _, field := range fields {
		names = append(names, field.name)
	}
	return names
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

// findInList returns the way to read a list, or nothing if it holds no latencies.
func findInList(items list, parent gjson.Result, here find) []find {
	few := upTo(items.first, fewRows)
	if len(few) == 0 {
		return nil
	}
	switch layout, bySite := findSiteRecords(items.first); {
	case few[0].IsArray():
		here.readList = func(r *reader, items list) error { return r.readTable(grid(items, parent)) }
	case bySite:
		here.readList = func(r *reader, items list) error { return r.readSiteRecords(layout, items) }
	case slices.ContainsFunc(few, isPairRecord):
		here.readList = func(r *reader, items list) error {
			t := records(items)
			defer t.stop()
			return r.readEdges(t, t.head[0], t.head[1:])
		}
	case isMatrixRow(few[0]):
		here.readList = func(r *reader, items list) error { return r.readTable(records(items)) }
	default:
		return nil
	}
	here.items = items
	return []find{here}
}

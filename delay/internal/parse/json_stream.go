package parse

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// mostItemsJudged is how many of a list's items are looked at to find its fields.
const mostItemsJudged = 1000

// list is the items of an array, or of JSON Lines.
type list struct {
	first []gjson.Result
	// all yields every item, the first ones too. It may be used only once.
	all iter.Seq[gjson.Result]
}

func listOf(array gjson.Result) list {
	items := list{all: func(yield func(gjson.Result) bool) {
		array.ForEach(func(_, item gjson.Result) bool { return yield(item) })
	}}
	for _, item := range members(array, mostItemsJudged) {
		items.first = append(items.first, item.value)
	}
	return items
}

func (r *reader) readJSON(text *stream, size int64) error {
	r.format = "JSON"
	first, rest, _ := strings.Cut(strings.TrimSpace(text.head), "\n")
	if rest != "" && json.Valid([]byte(first)) {
		return r.readJSONLines(text)
	}
	held := bytes.NewBuffer(make([]byte, 0, min(size, r.MostHeld)+bytes.MinRead))
	if _, err := io.CopyN(held, text, r.MostHeld); err == nil {
		if streamed, err := r.streamLastArray(view(held), text); streamed {
			return err
		}
		held.Grow(int(max(size-r.MostHeld, 0)) + bytes.MinRead)
		_, _ = held.ReadFrom(text) // the stream keeps its own failure
	}
	if !json.Valid(held.Bytes()) {
		return explainSyntax(view(held), 1)
	}
	return r.readBest(searchRoot(gjson.Parse(view(held))))
}

// view spares a copy of what may be most of the memory in use. What the buffer holds must not change.
func view(held *bytes.Buffer) string {
	return unsafe.String(unsafe.SliceData(held.Bytes()), held.Len())
}

func explainSyntax(text string, firstLine int) error {
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		firstLine += strings.Count(text[:min(max(int(syntax.Offset)-1, 0), len(strings.TrimRight(text, " \t\r\n")))], "\n")
	}
	return fmt.Errorf("line %d: %w; JSON has no comments, trailing commas or NaN, and writes null for \"not measured\"", firstLine, err)
}

func (r *reader) readJSONLines(text io.Reader) error {
	next, stop := iter.Pull2(r.eachLine(text))
	defer stop()
	remaining := func(yield func(gjson.Result) bool) {
		for at, line, more := next(); more; at, line, more = next() {
			if !json.Valid([]byte(line)) {
				r.failed = explainSyntax(line, at)
			}
			if r.failed != nil || !yield(gjson.Parse(line)) {
				return
			}
		}
	}
	var items list
	held := 0
	for item := range remaining {
		if items.first, held = append(items.first, item), held+len(item.Raw); len(items.first) == mostItemsJudged || held > longestLine {
			break
		}
	}
	items.all = func(yield func(gjson.Result) bool) {
		if !slices.ContainsFunc(items.first, func(item gjson.Result) bool { return !yield(item) }) {
			remaining(yield)
		}
	}
	return r.readBest(findInList(items, gjson.Result{}, find{unit: r.unit}))
}

// streamLastArray reads on through the array in which the start of a long document ends, if that is a
// list of measurements. It judges by an outline: the document with only the first items of that array.
func (r *reader) streamLastArray(start string, rest io.Reader) (streamed bool, err error) {
	array, path, depth := gjson.Parse(start), "", 0
	for ; array.IsObject() && depth < deepest; depth++ {
		fields := members(array, widest)
		if len(fields) == 0 {
			return false, nil
		}
		last := fields[len(fields)-1]
		array, path = last.value, strings.TrimPrefix(path+"."+last.name, ".")
	}
	before, isLast := strings.CutSuffix(start, array.Raw)
	items := listOf(array)
	if !isLast || !array.IsArray() || len(items.first) < 2 || items.first[0].IsArray() && len(items.first[0].Array()) > widestEdgeList {
		return false, nil
	}
	items.first = items.first[:len(items.first)-1] // it may be cut short
	outline := start[:items.first[len(items.first)-1].Index+len(items.first[len(items.first)-1].Raw)] + "]"
	closed := outline + strings.Repeat("}", depth)
	if !json.Valid([]byte(closed)) {
		return false, nil
	}
	finds := searchRoot(gjson.Parse(closed))
	if len(finds) != 1 || finds[0].path != path || finds[0].readList == nil {
		return false, nil
	}
	decoder := json.NewDecoder(io.MultiReader(strings.NewReader(start[len(before):]), rest))
	finds[0].items = list{items.first, r.decodeItems(decoder)}
	if err := r.readBest(finds); err != nil || r.failed != nil {
		return true, err
	}
	after, _ := io.ReadAll(io.LimitReader(io.MultiReader(decoder.Buffered(), rest), r.MostHeld))
	if outline += string(after); !json.Valid([]byte(outline)) {
		return true, errors.New("it is not valid JSON after its list of measurements")
	}
	if again := searchRoot(gjson.Parse(outline)); len(again) != 1 || again[0].unit != finds[0].unit {
		return true, fmt.Errorf("a unit or more figures follow its list of over %d MiB; put the unit first, and each list in its own file", r.MostHeld>>20)
	}
	return true, nil
}

// decodeItems yields the items of the array that comes next.
func (r *reader) decodeItems(decoder *json.Decoder) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		var item json.RawMessage
		_, err := decoder.Token()
		count := 1
		for ; err == nil && decoder.More(); count++ {
			if err = decoder.Decode(&item); err != nil {
				break
			}
			if !yield(gjson.ParseBytes(item)) {
				return
			}
		}
		if err == nil {
			_, err = decoder.Token()
		}
		if err != nil {
			r.failed = fmt.Errorf("record %d is not valid JSON: %w", count, err)
		}
	}
}

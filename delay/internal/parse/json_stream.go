package parse

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
)

// mostItemsJudged is how many of a list's items are looked at to find its fields.
const mostItemsJudged = 1000

// list is the items of an array, or of JSON Lines.
type list struct {
	first []gjson.Result
	// all yields every item, the first ones too. It may be used only once.
	all iter.Seq[gjson.Result]
	// array is the text of the items, if they are held.
	array string
}

func listOf(array gjson.Result) list {
	all := func(yield func(gjson.Result) bool) {
		array.ForEach(func(_, item gjson.Result) bool { return yield(item) })
	}
	return list{firstOf(all, mostItemsJudged), all, array.Raw}
}

func firstOf(items iter.Seq[gjson.Result], most int) (first []gjson.Result) {
	for item := range items {
		if first = append(first, item); len(first) == most {
			break
		}
	}
	return first
}

func (r *reader) readJSON(text io.Reader, head string, size int64) error {
	r.format = "JSON"
	if first, rest, _ := strings.Cut(strings.TrimSpace(head), "\n"); rest != "" && json.Valid([]byte(first)) {
		return r.readJSONLines(text, head)
	}
	var held strings.Builder
	held.Grow(int(min(size, r.MostHeld)))
	if _, err := io.CopyN(&held, text, r.MostHeld); err == nil {
		// gjson reads as much as there is of a document that is cut short.
		if finds := searchRoot(gjson.Parse(held.String())); len(finds) == 1 && finds[0].items.canStream(held.String()) {
			return r.streamList(finds[0], held.String(), text)
		}
		held.Grow(int(max(size-r.MostHeld, 0)))
		_, _ = io.Copy(&held, text) // the source reports its own failure
	}
	if err := checkSyntax(held.String(), 1); err != nil {
		return err
	}
	return r.readBest(searchRoot(gjson.Parse(held.String())))
}

func checkSyntax(text string, firstLine int) error {
	if json.Valid([]byte(text)) {
		return nil
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		firstLine += strings.Count(text[:min(max(int(syntax.Offset)-1, 0), len(strings.TrimRight(text, " \t\r\n")))], "\n")
	}
	return fmt.Errorf("line %d: %w; JSON has no comments, trailing commas or NaN, and writes null for \"not measured\"", firstLine, err)
}

func (r *reader) readJSONLines(text io.Reader, head string) error {
	if len(head) == headSize {
		head = head[:strings.LastIndexByte(head, '\n')] // its last line may be cut short
	}
	items := list{first: firstOf(r.decodeLines(strings.NewReader(head)), mostItemsJudged), all: r.decodeLines(text)}
	return r.readBest(findInList(items, gjson.Result{}, find{unit: r.unit}))
}

func (r *reader) decodeLines(text io.Reader) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		for at, line := range r.lines(text, bufio.ScanLines) {
			if r.fail(checkSyntax(line, at)); r.failed != nil || !yield(gjson.Parse(line)) {
				return
			}
		}
	}
}

// canStream reports whether the start of a long document ends in this list, past its first item. The rows
// of a matrix are never streamed, since their labels may follow them.
func (l list) canStream(start string) bool {
	return len(l.first) > 1 && strings.HasSuffix(start, l.array) && len(l.first[0].Array()) <= widestEdgeList
}

// streamList reads on through the list in which the start of a long document ends. It then checks an
// outline of the document, which has only the first items of that list.
func (r *reader) streamList(found find, start string, rest io.Reader) error {
	decoder := json.NewDecoder(io.MultiReader(strings.NewReader(found.items.array), rest))
	first := found.items.first[:len(found.items.first)-1] // the last may be cut short
	found.items = list{first: first, all: r.decodeItems(decoder)}
	if err := r.readBest([]find{found}); err != nil || r.failed != nil {
		return err
	}
	last := first[len(first)-1]
	after, _ := io.ReadAll(io.LimitReader(io.MultiReader(decoder.Buffered(), rest), r.MostHeld))
	outline := start[:last.Index+len(last.Raw)] + string(after)
	if !json.Valid([]byte(outline)) {
		return errors.New("it is cut short, or is not valid JSON outside its list of measurements")
	}
	if again := searchRoot(gjson.Parse(outline)); len(again) != 1 || again[0].unit != found.unit {
		return fmt.Errorf("a unit or more figures follow its list of over %d MiB; put the unit first, and each list in its own file", r.MostHeld>>20)
	}
	return nil
}

// decodeItems yields the items of the array that comes next, and stops before its closing bracket.
func (r *reader) decodeItems(decoder *json.Decoder) iter.Seq[gjson.Result] {
	return func(yield func(gjson.Result) bool) {
		_, _ = decoder.Token() // the opening bracket, which is known to be there
		var item json.RawMessage
		for count := 1; decoder.More(); count++ {
			if err := decoder.Decode(&item); err != nil {
				r.fail(fmt.Errorf("record %d is not valid JSON: %w", count, err))
			}
			if r.failed != nil || !yield(gjson.ParseBytes(item)) {
				return
			}
		}
	}
}

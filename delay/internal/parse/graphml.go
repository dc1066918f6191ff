package parse

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/caucus/caucus/internal/analysis/latency"
)

// element is a GraphML key, node or edge, or any other that is open.
type element struct {
	xml.StartElement
	line int
	// data holds the values by their key's ID. A key has its default under "".
	data map[string]string
	// declared and linked say that a node has an element and an edge, and group that it holds a graph.
	declared, linked, group bool
}

func (e *element) attr(name string) string {
	if i := slices.IndexFunc(e.Attr, func(a xml.Attr) bool { return a.Name.Local == name }); i >= 0 {
		return e.Attr[i].Value
	}
	return ""
}

func (e *element) value(key *element) string {
	if key == nil {
		return ""
	}
	if value, given := e.data[key.attr("id")]; given {
		return value
	}
	return key.data[""]
}

// graph is a GraphML file being read. Nodes are numbered as their IDs appear, and edges are not kept.
type graph struct {
	keys, nodes, open []*element
	numbers           map[string]int
	found             samples
	// delays is the key of the edges' figures, which is chosen at the first edge.
	delays          *element
	chosen, located bool
	// unusable is why no key will do.
	unusable error
	// links holds every edge's ends, and whether it had no delay, if the nodes have coordinates.
	links map[[2]int]bool
}

// key finds the attribute of nodes that has the first of these names.
func (g *graph) key(names ...string) *element {
	for _, name := range names {
		for _, key := range g.keys {
			if scope := key.attr("for"); scope != "edge" && scope != "graph" && latency.Key(key.attr("attr.name")) == name {
				return key
			}
		}
	}
	return nil
}

func (r *reader) readGraphML(text io.Reader) error {
	r.format, r.links = "GraphML", true
	decoder := xml.NewDecoder(text)
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // it is UTF-8 by now
	g := &graph{numbers: map[string]int{}, links: map[[2]int]bool{}}
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return r.finishGraph(g)
		} else if err != nil {
			return fmt.Errorf("%.200s; export the graph again, as UTF-8", latency.Display(err.Error()))
		}
		line, _ := decoder.InputPos()
		switch token := token.(type) {
		case xml.StartElement:
			err = g.begin(&element{StartElement: token, line: line, data: map[string]string{}})
		case xml.CharData:
			g.text(token)
		case xml.EndElement:
			err = r.endElement(g)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", line, err)
		}
	}
}

func (g *graph) begin(e *element) error {
	const deepestXML = 1000
	switch name := e.Name.Local; {
	case len(g.open) == 0 && name != "graphml":
		return errors.New("it is XML or HTML, but not GraphML; save the table as CSV")
	case len(g.open) > deepestXML || len(g.keys) > deepestXML:
		return fmt.Errorf("it is over the limit of %d keys or nested elements", deepestXML)
	case slices.ContainsFunc(g.open, func(outer *element) bool { return outer.Name.Local == "data" }):
		e.Name.Local = "" // a drawing program's own markup
	case name == "hyperedge" || name == "locator":
		return fmt.Errorf("a %s is not supported; write plain nodes and edges", name)
	case name == "key":
		g.keys = append(g.keys, e)
	case name == "graph":
		g.open[len(g.open)-1].group = true
	case name == "node":
		number, err := g.number(e.attr("id"), e.line)
		if err != nil {
			return err
		}
		if g.nodes[number].declared {
			return fmt.Errorf("the node %s is declared twice; give each its own id", quote(e.attr("id")))
		}
		e.declared, e.linked, g.nodes[number] = true, g.nodes[number].linked, e
	}
	g.open = append(g.open, e)
	return nil
}

func (g *graph) text(text xml.CharData) {
	if n := len(g.open); n >= 2 && (g.open[n-1].Name.Local == "data" || g.open[n-1].Name.Local == "default") {
		data, key := g.open[n-2].data, g.open[n-1].attr("key")
		if len(data[key]) <= longestName { // any more is of no use
			data[key] = strings.TrimSpace(data[key] + string(text))
		}
	}
}

// number numbers a node, which an edge may name before it is declared.
func (g *graph) number(id string, line int) (int, error) {
	number, known := g.numbers[id]
	if !known {
		if number = len(g.nodes); number == 2*latency.MaxSites { // groups are no sites
			return 0, errTooManySites
		}
		g.numbers[id] = number
		g.nodes = append(g.nodes, &element{StartElement: xml.StartElement{Attr: []xml.Attr{{Name: xml.Name{Local: "id"}, Value: id}}}, line: line})
	}
	return number, nil
}

func (r *reader) endElement(g *graph) (err error) {
	edge := g.open[len(g.open)-1]
	if g.open = g.open[:len(g.open)-1]; edge.Name.Local != "edge" {
		return nil
	}
	var ends [2]int
	for i, end := range []string{"source", "target"} {
		if ends[i], err = g.number(edge.attr(end), edge.line); err != nil {
			return err
		}
		g.nodes[ends[i]].linked = true
	}
	if !g.chosen {
		r.chooseDelays(g)
	}
	cell := edge.value(g.delays)
	if g.located {
		g.links[ends] = g.links[ends] || isBlank(cell)
	}
	figure, err := r.figure(cell, r.unit)
	g.found.add(ends[0], ends[1], figure)
	directed := edge.attr("directed")
	for _, outer := range slices.Backward(g.open) {
		directed = cmp.Or(directed, outer.attr("edgedefault"))
	}
	if directed != "true" && directed != "directed" {
		g.found.add(ends[1], ends[0], figure)
	}
	return err
}

// chooseDelays picks the attribute of edges that holds their delays, or none if distances must do.
// A failure waits for the end of the file, where a node that is missing is the likelier fault.
func (r *reader) chooseDelays(g *graph) {
	latitudes, longitudes := g.coordinates()
	g.chosen, g.located = true, latitudes != nil && longitudes != nil &&
		(!slices.ContainsFunc(g.nodes, func(node *element) bool { return node.declared }) ||
			slices.ContainsFunc(g.nodes, func(node *element) bool { return !isBlank(node.value(latitudes)) }))
	var keys []*element
	var names []string
	for _, key := range g.keys {
		name := cmp.Or(key.attr("attr.name"), key.attr("id"))
		likely := typicality(name) > 0 || latency.Key(name) == "weight" && !g.located
		if scope := key.attr("for"); scope != "node" && scope != "graph" && (likely || r.wanted != "") {
			keys, names = append(keys, key), append(names, name)
		}
	}
	if len(keys) == 0 && (!g.located || r.wanted != "") {
		g.unusable = errors.New("its edges have no delay and its nodes no latitude and longitude; add either, or name the edges' attribute with --column")
	} else if len(keys) > 0 {
		var chosen int
		chosen, g.unusable = r.chooseAmong(names)
		g.delays, r.unit = keys[chosen], cmp.Or(unitOfColumn(names[chosen]), r.unit)
	}
}

func (r *reader) finishGraph(g *graph) error {
	if i := slices.IndexFunc(g.nodes, func(node *element) bool { return !node.declared }); i >= 0 {
		return fmt.Errorf("line %d: an edge leads to %s, which is no node; declare it", g.nodes[i].line, quote(g.nodes[i].attr("id")))
	}
	if g.unusable != nil {
		return g.unusable
	}
	names := g.names()
	if err := r.measureByDistance(g, names); err != nil {
		return err
	}
	sites, taken := make([]int, len(names)), map[int]bool{}
	var groups []string
	for i, node := range g.nodes {
		if node.isOnlyGroup() {
			sites[i], groups = -1, append(groups, quote(names[i]))
			continue
		}
		site, err := r.sites.site(names[i], 1)
		if err == nil && taken[site] { // IDs such as "a" and "A" are two nodes
			site, err = r.sites.add(names[i], 1)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", node.line, err)
		}
		sites[i], taken[site] = site, true
	}
	r.noteList("nodes that only hold a nested graph, and are no sites", groups)
	r.adopt(&g.found, sites)
	return nil
}

func (e *element) isOnlyGroup() bool { return e.group && !e.linked }

// names returns each node's label, or else its ID. Nodes that share a label have their IDs added.
func (g *graph) names() []string {
	labels, uses := g.key("label", "name"), map[string]int{}
	names := make([]string, len(g.nodes))
	for i, node := range g.nodes {
		if names[i] = node.value(labels); names[i] == "" || isPlaceholder(names[i]) {
			names[i] = node.attr("id")
		}
		if !node.isOnlyGroup() {
			uses[latency.Display(names[i])]++
		}
	}
	for i, name := range names {
		if uses[latency.Display(name)] > 1 {
			names[i] += " #" + g.nodes[i].attr("id")
		}
	}
	return names
}

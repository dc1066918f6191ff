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

// element is a GraphML key, node or edge.
type element struct {
	ID       string `xml:"id,attr"`
	Name     string `xml:"attr.name,attr"`
	For      string `xml:"for,attr"`
	Default  string `xml:"default"`
	Source   string `xml:"source,attr"`
	Target   string `xml:"target,attr"`
	Directed string `xml:"directed,attr"`
	Data     []struct {
		Key   string `xml:"key,attr"`
		Value string `xml:",chardata"`
	} `xml:"data"`
	line int
}

func (e *element) value(key *element) string {
	if key == nil {
		return ""
	}
	for _, data := range e.Data {
		if data.Key == key.ID {
			return strings.TrimSpace(data.Value)
		}
	}
	return strings.TrimSpace(key.Default)
}

func (e *element) name(labels *element) string {
	if label := e.value(labels); label != "" && !isPlaceholder(label) {
		return label
	}
	return e.ID
}

type graph struct {
	keys, nodes, edges []*element
	directed           bool
}

// key finds the attribute of nodes that has the first of these names.
func (g *graph) key(names ...string) *element {
	for _, name := range names {
		if i := slices.IndexFunc(g.keys, func(key *element) bool {
			return key.For != "edge" && key.For != "graph" && latency.Key(key.Name) == name
		}); i >= 0 {
			return g.keys[i]
		}
	}
	return nil
}

func (r *reader) readGraphML(text string) error {
	g, err := r.parseGraph(text)
	if err != nil {
		return err
	}
	r.result.Format, r.result.Links = "GraphML", true
	ends, err := r.enrolNodes(g)
	if err != nil {
		return err
	}
	places, err := locate(g)
	if err != nil {
		return err
	}
	delays, err := r.findDelays(g, places != nil)
	if err != nil {
		return err
	}
	var unmeasured [][2]int
	for i, edge := range g.edges {
		cell := edge.value(delays)
		if places != nil && isBlank(cell) {
			unmeasured = append(unmeasured, ends[i])
			continue
		}
		figure, err := r.figure(cell, r.unit)
		if err != nil {
			return fmt.Errorf("line %d: %w", edge.line, err)
		}
		r.record(ends[i][0], ends[i][1], figure)
		if edge.Directed != "true" && (edge.Directed == "false" || !g.directed) {
			r.record(ends[i][1], ends[i][0], figure)
		}
	}
	r.measureByDistance(unmeasured, ends, places)
	return nil
}

func (r *reader) parseGraph(text string) (*graph, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // it is UTF-8 by now
	g := &graph{}
	lists := map[string]*[]*element{"key": &g.keys, "node": &g.nodes, "edge": &g.edges}
	for rooted := false; len(g.nodes) <= r.MaxSites; {
		token, err := decoder.Token()
		start, ok := token.(xml.StartElement)
		switch {
		case errors.Is(err, io.EOF):
			return g, nil
		case !ok:
		case !rooted && start.Name.Local != "graphml":
			return nil, errors.New("it is XML or HTML, but not GraphML; save the table as CSV")
		case lists[start.Name.Local] != nil:
			next := &element{}
			next.line, _ = decoder.InputPos()
			err = decoder.DecodeElement(next, &start)
			*lists[start.Name.Local] = append(*lists[start.Name.Local], next)
		default:
			rooted = true
			g.directed = g.directed || slices.Contains(start.Attr, xml.Attr{Name: xml.Name{Local: "edgedefault"}, Value: "directed"})
		}
		if err != nil {
			return nil, fmt.Errorf("%.200s; export the graph again, as UTF-8", latency.Display(err.Error()))
		}
	}
	return nil, tooManySites(r.MaxSites)
}

// enrolNodes makes each node a site, numbered as in the file, and returns each edge's sites.
// Nodes that share a label stay apart, with their IDs added.
func (r *reader) enrolNodes(g *graph) ([][2]int, error) {
	labels, uses := g.key("label", "name"), map[string]int{}
	for _, node := range g.nodes {
		uses[latency.Key(node.name(labels))]++
	}
	sites := map[string]int{}
	for i, node := range g.nodes {
		name := node.name(labels)
		if uses[latency.Key(name)] > 1 {
			name += " #" + node.ID
		}
		site, err := r.sites.site(name, 1)
		if _, taken := sites[node.ID]; err == nil && (taken || site != i) {
			err = fmt.Errorf("the node %s is declared twice; give each its own id", quote(node.ID))
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", node.line, err)
		}
		sites[node.ID] = site
	}
	ends := make([][2]int, len(g.edges))
	for i, edge := range g.edges {
		for side, id := range []string{edge.Source, edge.Target} {
			var found bool
			if ends[i][side], found = sites[id]; !found {
				return nil, fmt.Errorf("line %d: an edge leads to %s, which is no node; declare it", edge.line, quote(id))
			}
		}
	}
	return ends, nil
}

// findDelays picks the attribute of edges that holds their delays. It returns nil if distances must do.
func (r *reader) findDelays(g *graph, located bool) (*element, error) {
	var keys []*element
	var names []string
	var candidates []int
	for _, key := range g.keys {
		name := cmp.Or(key.Name, key.ID)
		likely := typicality(name) > 0 || latency.Key(name) == "weight" && !located
		if key.For != "node" && key.For != "graph" && (likely || r.Column != "") {
			keys, names, candidates = append(keys, key), append(names, name), append(candidates, len(keys))
		}
	}
	switch {
	case len(keys) == 0 && located && r.Column == "":
		return nil, nil
	case len(keys) == 0:
		return nil, errors.New("its edges have no delay and its nodes no latitude and longitude; add either, or name the edges' attribute with --column")
	}
	chosen, err := r.choose(names, candidates)
	if err != nil {
		return nil, err
	}
	r.result.Column = names[chosen]
	r.unit = cmp.Or(unitOfColumn(names[chosen]), r.unit)
	return keys[chosen], nil
}

package delay_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/caucus/caucus/delay"
)

func graphML(keys, body string) string {
	return `<?xml version="1.0" encoding="UTF-16"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">` + keys + "<graph>" + body + "</graph></graphml>"
}

func edgeAB(key, value string) string {
	return fmt.Sprintf(`<node id="a"/><node id="b"/><edge source="a" target="b"><data key="%s">%s</data></edge>`, key, value)
}

func graphs() map[string]string {
	const nodes = `<node id="a"/><node id="b"/><node id="c"/>`
	edges := func(ab, ac, bc string) string {
		return fmt.Sprintf(`<edge source="a" target="b"><data key="d">%s</data></edge><edge source="c" target="a">%s</edge>
			<edge source="b" target="c"><data key="j">1</data><data key="d">%s</data></edge>`, ab, ac, bc)
	}
	return map[string]string{
		"latency": graphML(`<key id="j" for="edge" attr.name="jitter"/><key id="d" for="edge" attr.name="latency"><default>30</default></key>`, nodes+edges("12.5", "", "7ms")),
		"weight":  graphML(`<key id="d" for="edge" attr.name="weight"/>`, edges("12.5", `<data key="d">30</data>`, "7")+nodes),
		"unit":    graphML(`<key id="d" attr.name="delay_us"/>`, nodes+edges("12500", `<data key="d">30000</data>`, "7000")),
	}
}

func TestReadGraphMLDelays(t *testing.T) { expectFigures(t, graphs(), abc) }

func TestReadGraphMLNestedGraphs(t *testing.T) {
	edge := func(from, to, ms string) string {
		return fmt.Sprintf(`<edge source="%s" target="%s"><data key="d">%s</data></edge>`, from, to, ms)
	}
	const key = `<key id="d" for="edge" attr.name="delay"/>`
	inner := `<node id="rack"><graph><node id="b"/><node id="c"/>` + edge("b", "c", "7") + `</graph></node>`
	expectFigures(t, map[string]string{
		"groups":        graphML(key, `<node id="a"/><node id="hall"><graph>`+inner+`</graph></node>`+edge("a", "b", "12.5")+edge("c", "a", "30")),
		"linked parent": graphML(key, `<node id="a"><graph>`+inner+edge("a", "b", "12.5")+`</graph></node>`+edge("c", "a", "30")),
	}, abc)
	alike := `<node id="a"/><node id="A"/><node id="n-1"/><node id="n_1"/>` + edge("a", "A", "1") + edge("A", "n-1", "2") + edge("n-1", "n_1", "3")
	expectFigures(t, map[string]string{"IDs that look alike": graphML(key, alike)}, "4: A-a=1 A-n-1=2 n-1-n_1=3")
}

func TestReadGraphMLDirections(t *testing.T) {
	text := graphML(`<key id="d" attr.name="delay"/>`, edgeAB("d", "10")+`<edge source="b" target="a"><data key="d">20</data></edge>`)
	expectFigures(t, map[string]string{"parallel links": text}, "2: a-b=15")
	expectFigures(t, map[string]string{"directed": strings.Replace(text, "<graph>", `<graph edgedefault="directed">`, 1)}, "2: a-b=10/20")
}

func TestReadGraphMLCoordinates(t *testing.T) {
	node := func(id, label string, longitude int) string {
		return fmt.Sprintf(`<node id="%s"><data key="n">%s</data><data key="y">0</data><data key="x">%d</data></node>`, id, label, longitude)
	}
	text := graphML(`<key id="n" for="node" attr.name="label"/><key id="y" for="node" attr.name="Latitude"/><key id="x" for="node" attr.name="Longitude"/>`,
		node("1", "East", 171)+node("2", "West", -171)+node("3", "West", -171)+`<node id="lost"/><node id="further"/>
		<edge source="1" target="lost"/><edge source="lost" target="2"/><edge source="2" target="3"/><edge source="further" target="lost"/>`)
	network, reading, err := delay.Read(strings.NewReader(text), delay.ReadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if network.Kind() != delay.Links || !strings.Contains(strings.Join(reading.Notes, "\n"), `neighbours: "lost", "further"`) {
		t.Errorf("read %s, with notes %q", network.Kind(), reading.Notes)
	}
	// Nine degrees of the equator are 1,000.75 km. The lost node lies on the date line, between its neighbours.
	for pair, want := range map[[2]string]float64{{"East", "lost"}: 5.004, {"lost", "West #2"}: 5.004, {"West #2", "West #3"}: 0, {"lost", "further"}: 0} {
		a, foundA := network.Index(pair[0])
		b, foundB := network.Index(pair[1])
		if figure, measured := network.Figure(a, b); !foundA || !foundB || !measured || math.Abs(figure.Seconds()*1000-want) > 0.001 {
			t.Errorf("%v: %v (measured: %t), want %v ms", pair, figure, measured, want)
		}
	}
}

package report_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/caucus/caucus/delay"
	"github.com/caucus/caucus/internal/analysis/plan"
	"github.com/caucus/caucus/internal/analysis/report"
	"github.com/caucus/caucus/internal/testkit/browsertest"
	"github.com/caucus/caucus/ring"
	"github.com/caucus/caucus/study"
	"github.com/caucus/caucus/vote"
)

func open(t *testing.T, render func(io.Writer) error) browsertest.Page {
	t.Helper()
	path := filepath.Join(t.TempDir(), "page.html")
	if err := report.WriteFile(path, render); err != nil {
		t.Fatal(err)
	}
	return browsertest.Open(t, (&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())
}

func openPlan(t *testing.T, file string, kind delay.Kind) (browsertest.Page, *plan.Plan) {
	t.Helper()
	network, _, err := delay.Read(strings.NewReader(file), delay.ReadOptions{Kind: kind})
	if err != nil {
		t.Fatal(err)
	}
	made, err := plan.Make(network, plan.Request{})
	if err != nil {
		t.Fatal(err)
	}
	return open(t, report.Plan{Plan: made}.HTML), made
}

func expect(t *testing.T, page browsertest.Page, expression, want string) {
	t.Helper()
	if got := page.Eval(expression); got != want {
		t.Errorf("%s\n got %s\nwant %s", expression, got, want)
	}
}

// reading waits until the page has said something new about a pair, and takes it away again.
func reading(page browsertest.Page) string {
	return page.When(`/↔.*[^…]$/.test(document.querySelector("#reading b").textContent)`, `(([pair, how]) => {
		const text = pair.textContent + " | " + how.textContent;
		pair.textContent = "";
		return text;
	})(document.getElementById("reading").children)`)
}

// lookUp types only the end of each name, since a key takes a busy browser a long time.
func lookUp(page browsertest.Page, from, to string) string {
	const typed = 2
	a, b := len(from)-typed, len(to)-typed
	page.Eval(fmt.Sprintf(`document.getElementById("from").value = %q, document.getElementById("to").value = %q`, from[:a], to[:b]))
	page.Type("#from", from[a:])
	page.Type("#to", to[b:])
	return reading(page)
}

const fitsTheScreen = "document.documentElement.scrollWidth <= 390"

// pings is a file, and each pair's figure in it.
type pings struct {
	strings.Builder
	figures map[[2]string]float64
}

// randomPings has more sites than the map has pixels, and figures from microseconds to seconds.
func randomPings(seed uint64) *pings {
	random, p := rand.New(rand.NewPCG(seed, 0)), &pings{figures: map[[2]string]float64{}}
	p.WriteString("from,to,rtt\n")
	for a := range 530 {
		for b := range a {
			from, to := fmt.Sprintf("</i>%03d", a), fmt.Sprintf("</i>%03d", b)
			if figure := float64(1+random.IntN(10<<random.IntN(20))) / 1000; a != b+1 {
				fmt.Fprintf(p, "%s,%s,%v\n", from, to, figure)
				p.figures[[2]string{from, to}], p.figures[[2]string{to, from}] = figure, figure
			}
		}
	}
	return p
}

// check compares what the page says of a pair with the file, and with the plan.
func (p *pings) check(t *testing.T, made *plan.Plan, got, from, to string) {
	t.Helper()
	if figure, measured := p.figures[[2]string{from, to}]; measured {
		if want := fmt.Sprintf("%s ↔ %s: %v ms | Measured: this is the file's figure.", from, to, figure); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
		return
	}
	match := regexp.MustCompile(`^` + from + ` ↔ ` + to + `: (\S+) ms \| Inferred through ([^.,]+)`).FindStringSubmatch(got)
	if match == nil {
		t.Fatalf("%s to %s is not in the file, and the page says: %s", from, to, got)
	}
	sum, at := 0.0, from
	for _, next := range append(strings.Split(match[2], " → "), to) {
		sum, at = sum+p.figures[[2]string{at, next}], next
	}
	delays, _ := made.Network.CompleteAmong([]string{from, to}, nil)
	shown, _ := strconv.ParseFloat(match[1], 64)
	if planned := delays.RoundTrip(0, 1).Seconds() * 1000; fmt.Sprintf("%.6f %.6f", shown, shown) != fmt.Sprintf("%.6f %.6f", sum, planned) {
		t.Errorf("%s: that path takes %v in the file, and the plan has %v", got, sum, planned)
	}
}

func TestTheLargeMapGivesTheFilesFigures(t *testing.T) {
	t.Parallel()
	file := randomPings(1)
	page, made := openPlan(t, file.String(), delay.Pings)
	for _, pair := range [][2]string{{"</i>007", "</i>511"}, {"</i>529", "</i>000"}, {"</i>100", "</i>101"}, {"</i>301", "</i>300"}} {
		file.check(t, made, lookUp(page, pair[0], pair[1]), pair[0], pair[1])
	}
	share := func(rank int) float64 { return (float64(rank) + 0.5) / float64(len(made.Members)) }
	// A pixel is about one pair wide, so the pointer may land on a neighbour of the one it aims at.
	pointed := func(row, column int) (int, int) {
		t.Helper()
		got := reading(page)
		for r := row - 1; r <= row+1; r++ {
			for c := column - 1; c <= column+1; c++ {
				if from, to := made.Members[r].Name, made.Members[c].Name; strings.HasPrefix(got, from+" ↔ "+to+":") {
					file.check(t, made, got, from, to)
					return r, c
				}
			}
		}
		t.Fatalf("at ranks %d and %d the page says %s", row, column, got)
		return 0, 0
	}
	page.Eval("document.activeElement.blur()")
	page.Hover("#map", share(400), share(20))
	row, column := pointed(20, 400)
	page.Type("#map", kb.ArrowDown+kb.ArrowLeft+kb.ArrowLeft)
	file.check(t, made, reading(page), made.Members[row+1].Name, made.Members[column-2].Name)

	page.Phone()
	page.Tap("#map", share(300), share(150))
	pointed(150, 300)
	expect(t, page, fitsTheScreen, "true")
	expect(t, page, `document.querySelector(".heat").scrollLeft > 100 && document.querySelector(".ticks.left").getBoundingClientRect().left > 0`, "true")
}

func TestTheSmallMapTellsLongNamesAndSmallFiguresApart(t *testing.T) {
	t.Parallel()
	name := func(i int) string { return fmt.Sprintf("payments-scheduler-prod-eu-west-%02d-internal-zone", i) }
	var file strings.Builder
	fmt.Fprintf(&file, "%s,%s,400\n%[2]s,%[1]s,300\n%[2]s,far,250\n", name(0), name(11))
	for i := range 11 {
		fmt.Fprintf(&file, "%s,%s,0.02\n", name(i), name(i+1))
	}
	page, made := openPlan(t, file.String(), delay.Links)
	expect(t, page, `new Set([...document.querySelectorAll("#map tbody th")].map(th => th.textContent)).size`, "13")
	expect(t, page, `[...document.querySelectorAll("#map td")].filter(td => td.textContent && +td.textContent === 0).length`, "0")
	expect(t, page, `document.querySelectorAll("#map td.inferred").length`, strconv.Itoa(13*12-2*12))
	for _, pair := range []struct{ from, to, want string }{
		{name(3), name(4), ": 0.04 ms | Measured: the file's link takes 0.02 ms each way."},
		{name(10), "FAR", ": 500.04 ms | Inferred through " + name(11) + ". The file has no figure"},
		{name(0), name(11), name(10) + ". The file's link takes 400 ms from " + name(0) + " and 300 ms from"},
	} {
		if got := lookUp(page, pair.from, pair.to); !strings.Contains(got, pair.want) {
			t.Errorf("got %s\nwant %s", got, pair.want)
		}
	}
	page.Phone()
	page.Tap("#map tbody tr:first-child td:last-child", 0.5, 0.5)
	if got := reading(page); !strings.HasPrefix(got, made.Leader().Name+" ↔ far: 500.") {
		t.Errorf("a tap gave %s", got)
	}
	page.Eval(`document.querySelectorAll(".heat, .scroll").forEach(box => box.scrollLeft = 999)`)
	expect(t, page, `["#map tbody th", ".ranking td:nth-child(2)"].map(name => document.querySelector(name).getBoundingClientRect().left >= 0)`, "true,true")
	expect(t, page, fitsTheScreen, "true")
}

func TestOneIDCanBeFollowedRoundTheRing(t *testing.T) {
	t.Parallel()
	var trace []ring.Delivery
	s := ring.Simulation{Initiators: []ring.ID{20}, Counter: ring.NodeCounter, Delays: ring.UnitDelays}
	s.Trace = func(d ring.Delivery) error { trace = append(trace, d); return nil }
	for id := range ring.ID(20) {
		s.IDs = append(s.IDs, 20-id)
	}
	result, err := ring.Simulate(t.Context(), s)
	if err != nil {
		t.Fatal(err)
	}
	page := open(t, report.RingPage(s, result, trace, report.Origin{}).Render)
	const shown = `[...document.querySelectorAll(".journey")].filter(g => getComputedStyle(g).opacity == 1).map(g => g.id + ":" + g.querySelectorAll("line").length)`
	page.Press(`button[value="17"]`)
	expect(t, page, shown, "journey17:20")
	if story := page.Text("#story"); !regexp.MustCompile(`^ID 17 leaves its node at time 3, passes nodes 16, 15, .* 19 and 18, and is back at time 23\.$`).MatchString(story) {
		t.Errorf("the story is %s", story)
	}
	page.Phone()
	page.Tap(`button[value="3"]`, 0.5, 0.5)
	page.Await("#journey3.picked")
	expect(t, page, shown, "journey3:20")
	page.Eval(`document.querySelector(".pan").scrollLeft = 999`)
	expect(t, page, `[...document.querySelectorAll("#names text")].map(name => name.getBoundingClientRect()).every(box => box.left > 0 && box.height >= 11)`, "true")
	expect(t, page, `[...document.querySelectorAll("td")].every(td => td.getBoundingClientRect().right <= 390) && `+fitsTheScreen, "true")
}

func TestStudyChartsShowEveryLineAndTick(t *testing.T) {
	t.Parallel()
	var cells []study.Cell
	for _, fail := range []float64{0, 30} {
		for _, s := range []study.Strategy{{Rule: vote.LowestID}, {Rule: vote.Borda, Preference: vote.OneWay}, {Rule: vote.Borda}} {
			cell := study.Cell{Fail: fail, Strategy: s, Error: study.Estimate{Value: 0.01 + fail/10}, RobustnessError: study.Estimate{Value: 1000 * fail}}
			if s.Rule == vote.LowestID {
				cell.Error.Value, cell.RobustnessError.Value = 90, 0
			}
			cells = append(cells, cell)
		}
	}
	page := open(t, report.Study{Cells: cells}.HTML)
	for _, resize := range []func(){func() {}, page.Phone} {
		resize()
		expect(t, page, `[...document.querySelectorAll("svg")].map(svg => svg.lastElementChild.textContent + " of " + svg.querySelectorAll(".line").length)`,
			"Change in error of 3,Relative error of 2,Relative error of 1")
		expect(t, page, `[...document.querySelectorAll("svg:has(.borda)")].map(svg => [...svg.querySelectorAll(".line.borda")].map(line => parseFloat(getComputedStyle(line).strokeWidth))).every(([under, over]) => under > 2 * over)`, "true")
		expect(t, page, `[...document.querySelectorAll("svg")].flatMap(svg => {
			const frame = svg.getBoundingClientRect(), title = svg.lastElementChild.getBoundingClientRect();
			return [...svg.querySelectorAll("text")].filter(tick => {
				const box = tick.getBoundingClientRect();
				return tick.textContent.endsWith("%") && (box.left < title.right || box.right > frame.right || box.top < frame.top || box.height < 11);
			}).map(tick => tick.textContent);
		})`, "")
	}
	expect(t, page, fitsTheScreen, "true")
}

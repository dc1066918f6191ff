package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/caucus/caucus/ring"
)

// MaxDrawnRing is the largest ring whose n² arrows can still be told apart.
const MaxDrawnRing = 32

//go:embed ring.html
var ringBody string

// RingPage draws an election as a space-time diagram, from all its deliveries.
func RingPage(s ring.Simulation, result ring.Result, trace []ring.Delivery, origin Origin) Page {
	return Page{
		Title: fmt.Sprintf("All-the-Way elects node %d", result.Leader),
		Lead:  RingSetting(s),
		Body:  ringBody,
		Data: struct {
			Diagram spaceTime
			Costs   Table
			Origin  Origin
		}{drawSpaceTime(s, result, trace), RingCosts(s, result), origin},
	}
}

// The diagram's frame, in the units of its 1280 × 720 view, which fills a slide.
const (
	ringRight  = 1230.0
	ringTop    = 56.0
	ringBottom = 600.0
	// Larger rings get thin arrows with no labels, which would hide them.
	maxRoomyRing = 8
	// Arrows side by side have less room for labels.
	maxLabelledFan = 6
)

// spaceTime has a row for each node, in ring order, and time running to the right. The first node
// is repeated under the last, so that every arrow points down one row.
type spaceTime struct {
	Left, Right, Top, Bottom float64
	Mark                     float64 // the radius of a mark
	Band                     float64 // the width of an instant
	Roomy, Labelled, Fanned  bool
	Rows                     []lifeline
	Journeys                 []journey
	Ticks                    []timeTick
}

type lifeline struct {
	ID                        ring.ID
	Y, Woke, Done             float64
	Colour                    string
	Initiator, Leader, Repeat bool
}

// journey is one ID's way around the ring.
type journey struct {
	ID     ring.ID
	Colour string
	Leader bool
	Arrows []arrow
}

// Story tells the journey in a sentence.
func (j journey) Story() string {
	var stops []string
	for _, a := range j.Arrows[:len(j.Arrows)-1] {
		stops = append(stops, fmt.Sprint(a.To))
	}
	passes := ""
	if len(stops) > 0 {
		passes = " passes " + english.PluralWord(len(stops), "node", "") + " " + english.WordSeries(stops, "and") + ","
	}
	return fmt.Sprintf("ID %d leaves its node at time %v,%s and is back at time %v.", j.ID, j.Arrows[0].Sent, passes, j.Arrows[len(j.Arrows)-1].Arrived)
}

// ByID lists the journeys in the order in which a reader looks for one.
func (d spaceTime) ByID() []journey {
	return slices.SortedFunc(slices.Values(d.Journeys), func(a, b journey) int { return cmp.Compare(a.ID, b.ID) })
}

// NamesWidth is how much of the diagram's left holds the rows' names.
func (d spaceTime) NamesWidth() float64 { return d.Left - 16 }

type arrow struct {
	X1, Y1, X2, Y2, LabelX, LabelY float64
	ring.Delivery
}

type timeTick struct {
	X    float64
	Time int
}

func drawSpaceTime(s ring.Simulation, result ring.Result, trace []ring.Delivery) spaceTime {
	n := len(s.IDs)
	gap := (ringBottom - ringTop) / float64(n)
	d := spaceTime{
		Left: 100 + 12*float64(len(fmt.Sprint(slices.Max(s.IDs)))), Right: ringRight, Top: ringTop, Bottom: ringBottom,
		Mark: min(8, gap/4), Roomy: n <= maxRoomyRing,
	}
	shifts, widest := fanOut(s, trace)
	d.Fanned = widest > 0
	d.Labelled = d.Roomy && slices.Max(s.IDs) < 1000 && (!d.Fanned || n <= maxLabelledFan)
	x := func(time float64) float64 { return tenths(d.Left + (d.Right-d.Left)*time/(result.Time+widest)) }
	y := func(row float64) float64 { return tenths(ringTop + gap*row) }
	for i, id := range s.IDs {
		colour, leader := ringColour(i), id == result.Leader
		d.Rows = append(d.Rows, lifeline{ID: id, Y: y(float64(i)), Woke: x(0), Colour: colour, Initiator: true, Leader: leader})
		d.Journeys = append(d.Journeys, journey{ID: id, Colour: colour, Leader: leader})
	}
	for _, delivery := range trace {
		from := float64(slices.Index(s.IDs, delivery.From))
		trip := &d.Journeys[slices.Index(s.IDs, delivery.ID)]
		shift, labelAt := shifts[delivery.ID], 0.5
		if d.Fanned {
			labelAt = 0.3 + 0.35*shift/widest
		}
		sent, arrived := delivery.Sent+shift, delivery.Arrived+shift
		trip.Arrows = append(trip.Arrows, arrow{
			x(sent), y(from), x(arrived), y(from + 1), x(sent + labelAt*(arrived-sent)), y(from + labelAt), delivery,
		})
		row := &d.Rows[slices.Index(s.IDs, delivery.To)]
		if delivery.Woke {
			row.Woke, row.Initiator = x(delivery.Arrived), false
		}
		row.Done = max(row.Done, x(arrived))
	}
	d.Band = max(1, tenths(x(widest)-x(0)))
	repeat := d.Rows[0]
	repeat.Y, repeat.Repeat = ringBottom, true
	d.Rows = append(d.Rows, repeat)
	for time, step := 0, 1+int(result.Time)/24; float64(time) <= result.Time; time += step {
		d.Ticks = append(d.Ticks, timeTick{x(float64(time) + widest/2), time})
	}
	return d
}

// fanOut returns how far to the right of its true time each ID is drawn, and the most of those.
// Under unit delays a woken node's ID travels with the one that woke it, and would hide it.
func fanOut(s ring.Simulation, trace []ring.Delivery) (shifts map[ring.ID]float64, widest float64) {
	if s.Delays != ring.UnitDelays {
		return nil, 0
	}
	shifts = map[ring.ID]float64{}
	var lastWoke float64
	for _, delivery := range trace {
		if delivery.Woke {
			shifts[delivery.To], lastWoke = delivery.Arrived, delivery.Arrived
		}
	}
	lane := min(0.2, 0.8/lastWoke)
	for id := range shifts {
		shifts[id] *= lane
	}
	return shifts, lane * lastWoke
}

func tenths(x float64) float64 { return math.Round(10*x) / 10 }

// ringColour gives neighbours distant hues, each of which reads on white and on black.
func ringColour(place int) string {
	palette := []string{"#2f7ed8", "#d9661f", "#1a9c74", "#c4479b", "#a8860b", "#7d63d9", "#d6455d", "#1799ad"}
	return palette[place%len(palette)]
}

package parse

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

const (
	earthRadiusKM = 6371
	// fibreKMPerMS is the speed of light in glass.
	fibreKMPerMS = 200
)

// place is a direction from the Earth's centre, so that a mean of places is right across the date
// line too. The zero value is "unknown".
type place [3]float64

func (g *graph) coordinates() (latitudes, longitudes *element) {
	return g.key("latitude", "lat"), g.key("longitude", "lon", "lng", "long")
}

// locate returns each node's place, or nil if none has one.
func locate(g *graph) ([]place, error) {
	latitudes, longitudes := g.coordinates()
	var places []place
	for site, node := range g.nodes {
		north, east := node.value(latitudes), node.value(longitudes)
		if isBlank(north) || isBlank(east) {
			continue
		}
		latitude, longitude := parseNumeral(north), parseNumeral(east)
		if !latitude.valid || !longitude.valid || math.Abs(latitude.value) > 90 || math.Abs(longitude.value) > 360 {
			return nil, fmt.Errorf("line %d: %s, %s is no latitude and longitude; write them in degrees", node.line, quote(north), quote(east))
		}
		if places == nil {
			places = make([]place, len(g.nodes))
		}
		z, radius := math.Sincos(latitude.value * math.Pi / 180)
		y, x := math.Sincos(longitude.value * math.Pi / 180)
		places[site] = place{radius * x, radius * y, z}
	}
	return places, nil
}

// measureByDistance gives each unmeasured link the delay of a straight fibre.
func (r *reader) measureByDistance(g *graph, names []string) error {
	places, err := locate(g)
	links := slices.SortedFunc(maps.Keys(g.links), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	unmeasured := slices.DeleteFunc(slices.Clone(links), func(link [2]int) bool { return !g.links[link] })
	if places == nil || len(unmeasured) == 0 {
		return err
	}
	r.notef("links without a delay take their great-circle length at %d km/ms: %d", fibreKMPerMS, len(unmeasured))
	var guessed []string
	for _, site := range placeAmongNeighbours(places, links) {
		guessed = append(guessed, quote(names[site]))
	}
	r.noteList("nodes without coordinates, placed among their neighbours", guessed)
	for _, link := range unmeasured {
		if a, b := places[link[0]], places[link[1]]; a != (place{}) && b != (place{}) {
			g.found.add(link[0], link[1], max(a.delayTo(b), 1)) // two routers in one city are still linked
		}
	}
	return nil
}

// placeAmongNeighbours moves outwards from the known places, a hop at a time so that the file's order
// does not matter, and returns the sites that it placed.
func placeAmongNeighbours(places []place, links [][2]int) (placed []int) {
	neighbours := make([][]int, len(places))
	for _, link := range links {
		neighbours[link[0]] = append(neighbours[link[0]], link[1])
		neighbours[link[1]] = append(neighbours[link[1]], link[0])
	}
	var frontier []int
	known := make([]bool, len(places))
	for site, p := range places {
		if known[site] = p != (place{}); known[site] {
			frontier = append(frontier, site)
		}
	}
	for len(frontier) > 0 {
		sums := map[int]place{}
		var reached []int
		for _, site := range frontier {
			for _, next := range neighbours[site] {
				sum, seen := sums[next]
				if known[next] {
					continue
				} else if !seen {
					reached = append(reached, next)
				}
				sums[next] = place{sum[0] + places[site][0], sum[1] + places[site][1], sum[2] + places[site][2]}
			}
		}
		for _, site := range reached {
			places[site], known[site] = sums[site].normalised(), true
		}
		frontier, placed = reached, append(placed, reached...)
	}
	return placed
}

func (p place) length() float64 { return math.Sqrt(p[0]*p[0] + p[1]*p[1] + p[2]*p[2]) }

func (p place) normalised() place {
	length := max(p.length(), math.SmallestNonzeroFloat64)
	return place{p[0] / length, p[1] / length, p[2] / length}
}

func (p place) delayTo(q place) time.Duration {
	chord := place{p[0] - q[0], p[1] - q[1], p[2] - q[2]}.length()
	kilometres := 2 * earthRadiusKM * math.Asin(min(chord/2, 1))
	return time.Duration(math.Round(kilometres / fibreKMPerMS * float64(time.Millisecond)))
}

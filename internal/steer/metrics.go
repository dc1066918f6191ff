package steer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	// maxMetrics is many times the size of etcd's page, even with --metrics=extensive.
	maxMetrics = 16 << 20

	// The histogram's buckets double from 0.1 ms. The two probers' figures differ by up to three times,
	// and so may lie two buckets apart. Differences below the floor are too small to move for.
	steadySpread = 4.5
	steadyFloor  = 0.0032
)

// page is what steering needs from one member's metrics.
type page struct {
	member ID
	links  map[ID]Link
}

// scrape reads the metrics at a URL, whose path is /metrics unless it gives another.
func scrape(ctx context.Context, client *http.Client, address url.URL) (page, error) {
	if address.Path == "" || address.Path == "/" {
		address.Path = "/metrics"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return page{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return page{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return page{}, fmt.Errorf("%s answers with status %d", address.Redacted(), response.StatusCode)
	}
	p, err := parsePage(io.LimitReader(response.Body, maxMetrics))
	if err != nil {
		return page{}, fmt.Errorf("%s does not serve etcd's metrics: %w", address.Redacted(), err)
	}
	return p, nil
}

func parsePage(text io.Reader) (page, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(text)
	if err != nil {
		return page{}, err
	}
	self := families["etcd_server_id"].GetMetric()
	if len(self) != 1 {
		return page{}, errors.New("etcd_server_id does not name one member")
	}
	p := page{member: labelledID(self[0], "server_id"), links: map[ID]Link{}}
	for _, metric := range families["etcd_network_peer_round_trip_time_seconds"].GetMetric() {
		p.links[labelledID(metric, "To")] = readLink(metric.GetHistogram())
	}
	for _, metric := range families["etcd_network_active_peers"].GetMetric() {
		peer := labelledID(metric, "Remote")
		link := p.links[peer]
		link.Active = metric.GetGauge().GetValue() > 0
		p.links[peer] = link
	}
	return p, nil
}

// labelledID returns 0, which is no member, if the label is missing or malformed.
func labelledID(metric *dto.Metric, label string) ID {
	for _, pair := range metric.GetLabel() {
		if id, err := strconv.ParseUint(pair.GetValue(), 16, 64); err == nil && pair.GetName() == label {
			return ID(id)
		}
	}
	return 0
}

func readLink(histogram *dto.Histogram) Link {
	link := Link{Totals: Totals{Sum: time.Duration(histogram.GetSampleSum() * float64(time.Second)), Count: histogram.GetSampleCount()}}
	lowest, highest := math.Inf(1), 0.0
	var below uint64
	for i, bucket := range histogram.GetBucket() {
		count := bucket.GetCumulativeCount()
		if i == 0 { // up to 0.1 ms, which is about the least that a probe takes
			link.Blanks = count
		} else if count > below {
			lowest, highest = min(lowest, bucket.GetUpperBound()), bucket.GetUpperBound()
		}
		below = count
	}
	link.Steady = highest <= steadySpread*max(lowest, steadyFloor)
	return link
}

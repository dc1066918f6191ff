package e2e

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caucus/caucus/internal/testkit/testserver"
)

func TestRecipeAlertRules(t *testing.T) {
	promtool := testserver.Program(t, "CAUCUS_TEST_PROMTOOL", "promtool")
	r := newRecipes(t)
	for _, name := range []string{"prometheus.yml", "alerts.yml", "alerts_test.yml"} {
		r.write(name, r.file("deploy/prometheus/"+name))
	}
	r.tool(promtool, "check", "config", "prometheus.yml")
	r.tool(promtool, "test", "rules", "alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(r.read("alerts.yml"), -1) {
		if !strings.Contains(r.read("alerts_test.yml"), `"`+alert[1]+`"`) {
			t.Errorf("no test makes %s fire", alert[1])
		}
	}
}

func TestRecipeDashboardAndAlertsOnRealNodes(t *testing.T) {
	prometheus := testserver.Program(t, "CAUCUS_TEST_PROMETHEUS", "prometheus")
	r := newRecipes(t)
	r.write("crontab", "# name: broken", "@every 2s false")
	r.start("a", idle, "--restart", "--http", r.subnet+"1:7421")
	r.start("b", idle, "--restart", "--http", r.subnet+"2:7421")
	r.host("c", "exec caucus cron --name c --data-dir state --http "+r.subnet+"3:7421 ../crontab")
	r.write("prometheus.yml", strings.ReplaceAll(r.file("deploy/prometheus/prometheus.yml"), "15s", "500ms"))
	r.write("alerts.yml", r.file("deploy/prometheus/alerts.yml"))
	address := r.subnet + "100:9090"
	r.daemon("prometheus", prometheus, "--config.file", "prometheus.yml", "--storage.tsdb.path", "tsdb", "--web.listen-address", address)

	variables := strings.NewReplacer("$cluster", "billing", "$__rate_interval", "1m")
	awaitData := func(query string) {
		r.eventually("data from "+query, func() bool {
			answer := fetch("http://" + address + "/api/v1/query?query=" + url.QueryEscape(variables.Replace(query)))
			return gjson.Get(answer, "data.result.#").Int() > 0
		})
	}
	dashboard := r.file("deploy/grafana/dashboard.json")
	queries := gjson.Get(dashboard, "panels.#.targets.#.expr|@flatten").Array()
	if !gjson.Valid(dashboard) || len(queries) != strings.Count(dashboard, `"expr"`) {
		t.Fatalf("found only %d of the dashboard's queries", len(queries))
	}
	for _, query := range queries {
		awaitData(query.String())
	}
	menu := gjson.Get(dashboard, `templating.list.#(name=="cluster").query`).String()
	awaitData(regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(menu, `group by ($2) ($1) and on ($2) up{$2="billing"}`))

	// The rules' own tests invent their series, so they would not notice a metric that is misspelt in both.
	for _, selector := range regexp.MustCompile(`(caucus_\w+)(\{.*?\})?`).FindAllStringSubmatch(r.read("alerts.yml"), -1) {
		if selector[1] != "caucus_cluster" {
			awaitData(selector[0])
		}
	}
	awaitData(`ALERTS{alertname="CaucusCronJobFailing", cron_job="broken"}`)
	r.nodes["b"].kill()
	r.nodes["c"].kill()
	awaitData(`ALERTS{alertname="CaucusNoMajority"}`)
	awaitData(`ALERTS{alertname="CaucusNoLeader", election="default"}`)
	r.nodes["a"].kill()
	awaitData(`ALERTS{alertname="CaucusClusterDown", caucus_cluster="billing"}`)
}

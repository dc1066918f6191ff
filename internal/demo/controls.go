package demo

import (
	"embed"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/caucus/caucus/vote"
	"github.com/caucus/caucus/web"
)

//go:embed controls.js
var script embed.FS

// Handler returns the live page, with controls that other sites cannot trigger. That holds only if
// the server also refuses host names that are not its own.
func (c *Cluster) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", web.Handler(view{c}))
	mux.HandleFunc("GET /page/controls.js", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store") // a node may be next to serve on this port
		http.ServeFileFS(w, r, script, "controls.js")
	})
	mux.HandleFunc("GET /demo", c.serveFaults)
	for _, method := range []string{http.MethodPut, http.MethodDelete} {
		mux.Handle(method+" /demo/killed/{name}", control(c.switchNode))
		mux.Handle(method+" /demo/cut/{from}/{to}", control(c.switchLink))
	}
	mux.Handle("PUT /demo/rule/{rule}", control(c.switchRule))
	return http.NewCrossOriginProtection().Handler(mux)
}

type control func(*http.Request) error

func (c control) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := c(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (c *Cluster) switchNode(r *http.Request) error {
	name := r.PathValue("name")
	if err := checkMembers(name); err != nil {
		return err
	}
	if r.Method == http.MethodDelete {
		return c.revive(r.Context(), name)
	}
	how := crashed
	if r.URL.Query().Has("silently") {
		how = unplugged
	}
	c.kill(name, how)
	return nil
}

func (c *Cluster) switchLink(r *http.Request) error {
	from, to := r.PathValue("from"), r.PathValue("to")
	if err := checkMembers(from, to); err != nil {
		return err
	}
	if from != to {
		c.setCut(from, to, r.Method == http.MethodPut)
	}
	return nil
}

func (c *Cluster) switchRule(r *http.Request) error {
	rule, err := vote.ParseRule(r.PathValue("rule"))
	if err != nil {
		return err
	}
	return c.setRule(rule)
}

// faults is what has been done to the cluster, which its nodes can only infer.
type faults struct {
	Killed []string    `json:"killed"`
	Cut    []link      `json:"cut"`
	Rule   vote.Rule   `json:"rule"`
	Rules  []vote.Rule `json:"rules"`
}

func (c *Cluster) faults() faults {
	c.mu.Lock()
	defer c.mu.Unlock()
	return faults{
		Killed: slices.DeleteFunc(regions(), func(name string) bool { return !c.members[name].killed() }),
		Cut:    slices.AppendSeq([]link{}, maps.Keys(c.cuts)),
		Rule:   c.rule, Rules: vote.Rules(),
	}
}

func (c *Cluster) serveFaults(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_ = json.NewEncoder(w).Encode(c.faults()) // a client that has left needs no answer
}

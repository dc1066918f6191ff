package steer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/caucus/caucus/delay"
)

// Etcd is a real cluster. One goroutine uses it at a time.
type Etcd struct {
	config      clientv3.Config
	metricsURLs []url.URL
	http        *http.Client

	endpoints map[string]*endpoint // by address
	learned   []string             // client URLs of the members that the given endpoints leave out
	answers   map[ID]answer        // at the last check
}

type answer struct {
	*pb.StatusResponse
	from *endpoint
}

// NewEtcd returns the cluster at the config's endpoints, which need not name every member. It takes
// the config's TLS and user too. Metrics are read at metricsURLs, and else at the members' client URLs.
func NewEtcd(config clientv3.Config, metricsURLs []url.URL) *Etcd {
	transport := &http.Transport{TLSClientConfig: config.TLS.Clone(), Proxy: http.ProxyFromEnvironment}
	return &Etcd{
		config: config, metricsURLs: metricsURLs, endpoints: map[string]*endpoint{},
		http: &http.Client{Transport: transport, Timeout: callTimeout},
	}
}

// Close ends every connection.
func (e *Etcd) Close() {
	for _, endpoint := range e.endpoints {
		_ = endpoint.client.Close() // it only reports that it was closed
	}
	e.http.CloseIdleConnections()
}

// Observe asks every member for its status and its metrics.
func (e *Etcd) Observe(ctx context.Context) (Snapshot, error) {
	e.answers = map[ID]answer{}
	silent, err := e.ask(ctx, e.config.Endpoints)
	if err == nil && len(e.answers) == 0 {
		_, err = e.ask(ctx, e.learned) // a watch outlives the endpoint that it began with
	}
	if err != nil {
		return Snapshot{}, err
	}
	if len(e.answers) == 0 {
		return Snapshot{}, unreachable(silent)
	}
	listed, err := e.listMembers(ctx)
	if err != nil {
		return Snapshot{}, err
	}
	silentOthers, err := e.ask(ctx, e.learn(listed))
	if err != nil {
		return Snapshot{}, err
	}
	s := Snapshot{Members: e.describe(listed)}
	if s.Leader, err = leaderOf(s.Members, cmp.Or(silentOthers, silent)); err != nil {
		return Snapshot{}, err
	}
	return s, e.readLinks(ctx, s.Members)
}

// MoveLeader goes to the leader itself, as no other member takes the request.
func (e *Etcd) MoveLeader(ctx context.Context, from, to ID) error {
	return e.answers[from].from.moveLeader(ctx, to)
}

func unreachable(cause error) error {
	if errors.Is(cause, ErrDenied) {
		return cause
	}
	return fmt.Errorf("no etcd endpoint answers: %w; check --endpoints, and --cacert, --cert and --key if it uses TLS", cause)
}

// ask adds the statuses at the addresses to the answers. It returns the first failure to get one, and
// an error if those that answer are not distinct members of one cluster.
func (e *Etcd) ask(ctx context.Context, addresses []string) (silent, err error) {
	addresses = slices.Compact(slices.Sorted(slices.Values(addresses)))
	for _, address := range addresses {
		if e.endpoints[address] == nil {
			endpoint, err := newEndpoint(e.config, address)
			if err != nil {
				return nil, err
			}
			e.endpoints[address] = endpoint
		}
	}
	statuses, failures := gather(addresses, func(address string) (*pb.StatusResponse, error) {
		return e.endpoints[address].status(ctx)
	})
	for i, status := range statuses {
		if failures[i] != nil {
			continue
		}
		if err := e.admit(answer{status, e.endpoints[addresses[i]]}); err != nil {
			return nil, err
		}
	}
	return cmp.Or(failures...), nil
}

func (e *Etcd) admit(a answer) error {
	id := ID(a.GetHeader().GetMemberId())
	for otherID, other := range e.answers {
		switch {
		case a.GetHeader().GetClusterId() != other.GetHeader().GetClusterId():
			return fmt.Errorf("the endpoints do not form one cluster: %s is in cluster %x and %s in cluster %x; name the members of one, or check their --initial-cluster",
				other.from.address, other.GetHeader().GetClusterId(), a.from.address, a.GetHeader().GetClusterId())
		// Lone servers with the default peer URL share their cluster's and their member's numbers.
		case id == otherID && e.given(a) && e.given(other):
			return fmt.Errorf("the endpoints do not form one cluster, or name one member twice: %s and %s both answer as member %v; name each member once, or check their --initial-cluster",
				other.from.address, a.from.address, id)
		}
	}
	if _, answered := e.answers[id]; !answered {
		e.answers[id] = a
	}
	return nil
}

func (e *Etcd) given(a answer) bool { return slices.Contains(e.config.Endpoints, a.from.address) }

// listMembers asks the member whose log is most complete. Learners do not take the request.
func (e *Etcd) listMembers(ctx context.Context) ([]*pb.Member, error) {
	answers := slices.Collect(maps.Values(e.answers))
	answers = slices.DeleteFunc(answers, func(a answer) bool { return a.GetIsLearner() })
	if len(answers) == 0 {
		return nil, errors.New("only a learner answers, and it does not list the members; add a voting member to --endpoints")
	}
	newest := slices.MaxFunc(answers, func(a, b answer) int { return cmp.Compare(a.GetRaftAppliedIndex(), b.GetRaftAppliedIndex()) })
	list, err := newest.from.members(ctx)
	return list.GetMembers(), err
}

// learn notes where the voting members are, and returns the addresses of those not yet heard from.
func (e *Etcd) learn(listed []*pb.Member) (unheard []string) {
	// A password that was given for TLS must not follow a member's URL out of it.
	secure := true
	for _, a := range e.answers {
		secure = secure && e.locate(a.from.address).Scheme == "https"
	}
	e.learned = nil
	for _, m := range listed {
		for _, address := range m.GetClientURLs() {
			if m.GetIsLearner() || secure && !strings.HasPrefix(address, "https://") || slices.Contains(e.config.Endpoints, address) {
				continue
			}
			e.learned = append(e.learned, address)
			if _, heard := e.answers[ID(m.GetID())]; !heard {
				unheard = append(unheard, address)
			}
		}
	}
	return unheard
}

// locate returns an endpoint's URL. As in etcd's client, a bare host and port uses TLS if any is set.
func (e *Etcd) locate(address string) url.URL {
	if scheme, host, ok := strings.Cut(address, "://"); ok {
		return url.URL{Scheme: scheme, Host: strings.TrimSuffix(host, "/")}
	}
	if e.config.TLS != nil {
		return url.URL{Scheme: "https", Host: address}
	}
	return url.URL{Scheme: "http", Host: address}
}

func (e *Etcd) describe(listed []*pb.Member) []Member {
	uses := map[string]int{}
	for _, m := range listed {
		uses[m.GetName()]++
	}
	members := make([]Member, len(listed))
	for i, m := range listed {
		members[i] = Member{ID: ID(m.GetID()), Name: m.GetName(), Learner: m.GetIsLearner()}
		// etcd lets names repeat or hold anything, and a member that has never started has none.
		if name := m.GetName(); name == "" || uses[name] > 1 || strconv.Quote(name) != `"`+name+`"` {
			members[i].Name = members[i].ID.String()
		}
		if a, ok := e.answers[members[i].ID]; ok {
			members[i].Status = &Status{
				Leader: ID(a.GetLeader()), Term: a.GetRaftTerm(), Alarmed: len(a.GetErrors()) > 0,
				Committed: a.GetRaftIndex(), Applied: a.GetRaftAppliedIndex(),
			}
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return delay.CompareNames(a.Name, b.Name) })
	return members
}

// leaderOf returns the leader of the latest term, provided that it says so itself.
func leaderOf(members []Member, silent error) (ID, error) {
	var latest Status
	for _, m := range members {
		if m.Status != nil && m.Status.Leader != 0 && m.Status.Term >= latest.Term {
			latest = *m.Status
		}
	}
	for _, m := range members {
		switch {
		case m.ID != latest.Leader:
		case m.Status == nil:
			cause := cmp.Or(silent, errors.New("it advertises no usable client URL"))
			return 0, fmt.Errorf("etcd's leader, %s, is out of reach: %w; add an address for it to --endpoints", m.Name, cause)
		case m.Status.Leader == m.ID:
			return m.ID, nil
		}
	}
	return 0, errors.New("etcd has no leader at the moment; try again once a majority of its members are up")
}

// readLinks fills in the links of every voter that answered. A page counts for the member that it
// names, wherever it came from.
func (e *Etcd) readLinks(ctx context.Context, members []Member) error {
	links := map[ID]map[ID]Link{}
	read := func(addresses []url.URL) error {
		pages, failures := gather(addresses, func(address url.URL) (page, error) { return scrape(ctx, e.http, address) })
		for _, p := range pages {
			links[p.member] = p.links
		}
		return cmp.Or(failures...)
	}
	unread := func(m Member) bool { return m.Status != nil && !m.Learner && links[m.ID] == nil }
	failure := read(e.metricsURLs)
	var rest []url.URL
	for _, m := range members {
		if unread(m) {
			rest = append(rest, e.locate(e.answers[m.ID].from.address))
		}
	}
	failure = cmp.Or(failure, read(rest), errors.New("another member answers at its address"))
	for i, m := range members {
		if unread(m) {
			return fmt.Errorf("cannot read the metrics of %s: %w; give every member's metrics listener in --metrics-urls", m.Name, failure)
		}
		members[i].Links = links[m.ID]
	}
	return nil
}

// gather calls get on every input at once.
func gather[In, Out any](inputs []In, get func(In) (Out, error)) ([]Out, []error) {
	outputs, failures := make([]Out, len(inputs)), make([]error, len(inputs))
	var running sync.WaitGroup
	for i, input := range inputs {
		running.Go(func() { outputs[i], failures[i] = get(input) })
	}
	running.Wait()
	return outputs, failures
}

package guard

import "sync"

// ProvesCrashes is set where the guard outlives its caller.
const ProvesCrashes = false

// link connects the caller to a guard that is one of its own goroutines. Windows needs no second
// process to kill a job whose holder has died.
type link struct {
	reports chan report

	mu     sync.Mutex
	orders chan order // nil after hangUp
}

func prepare(Options) (*shared, func() (*link, error), error) {
	memory := new(shared)
	return memory, func() (*link, error) {
		orders := make(chan order)
		l := &link{orders: orders, reports: make(chan report, 1)}
		go func() {
			defer close(l.reports)
			serve(memory, orders, func(r report) { l.reports <- r })
		}()
		return l, nil
	}, nil
}

func (l *link) send(o order) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.orders != nil {
		l.orders <- o
	}
}

func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.orders != nil {
		close(l.orders)
		l.orders = nil
	}
}

func (l *link) close([]int) { l.hangUp() }

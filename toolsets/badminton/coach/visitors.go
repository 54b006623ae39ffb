package coach

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"toolq/toolsets"
)

// The limits of each web client.
const (
	webPerMinute = 5
	webPerDay    = 30
	maxVisitors  = 10_000
)

// visitors remembers the recent requests of web clients, by address.
type visitors struct {
	mu    sync.Mutex
	known map[string]*visitor
}

type visitor struct {
	// requests are those that were let in during the last day, oldest first. There is at least one.
	requests []time.Time
	busy     bool
}

// admit lets a client's request in, which must call leave when it ends. One that is refused does not count.
func (vs *visitors) admit(address string, now time.Time) (leave func(), err error) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	v := vs.known[address]
	if v == nil {
		v = &visitor{}
		vs.makeRoom(now)
		vs.known[address] = v
	}
	if err := v.check(now); err != nil {
		return nil, err
	}
	v.requests = append(slices.DeleteFunc(v.requests, func(t time.Time) bool { return now.Sub(t) >= day }), now)
	v.busy = true
	return func() {
		vs.mu.Lock()
		defer vs.mu.Unlock()
		v.busy = false
	}, nil
}

func (v *visitor) check(now time.Time) error {
	// wait is how long it is until fewer than limit requests lie within a period.
	wait := func(limit int, period time.Duration) time.Duration {
		if len(v.requests) < limit {
			return 0
		}
		return v.requests[len(v.requests)-limit].Add(period).Sub(now)
	}
	if d := wait(webPerDay, day); d > 0 {
		return toolsets.Throttled{Limit: fmt.Sprintf("%d a day", webPerDay), RetryAfter: d}
	}
	if d := wait(webPerMinute, time.Minute); d > 0 {
		return toolsets.Throttled{Limit: fmt.Sprintf("%d a minute", webPerMinute), RetryAfter: d}
	}
	if v.busy {
		return toolsets.Throttled{Limit: "1 at once"}
	}
	return nil
}

// makeRoom forgets the clients of more than a day ago and, if the table is still full, the one that has been away longest.
func (vs *visitors) makeRoom(now time.Time) {
	if vs.known == nil {
		vs.known = map[string]*visitor{}
	}
	var stalest string
	var stalestAt time.Time
	for address, v := range vs.known {
		switch last := v.requests[len(v.requests)-1]; {
		case now.Sub(last) >= day:
			delete(vs.known, address)
		case stalestAt.IsZero() || last.Before(stalestAt):
			stalest, stalestAt = address, last
		}
	}
	if len(vs.known) >= maxVisitors {
		delete(vs.known, stalest)
	}
}

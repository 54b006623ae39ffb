package consumers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"toolq/broker"
	"toolq/job"
	"toolq/toolsets"
)

const (
	// unknownDelay is how long a job that this worker cannot read or run is
	// left to others before it is offered again.
	unknownDelay = 2 * time.Second
	// maxParked bounds the deliveries that wait here for a lock.
	maxParked = 10_000
)

// A pool fills one pool's slots. It never asks for more jobs than it has free
// slots, so that it takes none that another worker could start sooner.
type pool struct {
	w     *Worker
	slots int
	// devices are those of the slots, if they have any.
	devices []string
	// lanes are the pool's queues, from the highest priority down.
	lanes []*lane
	wake  chan struct{}
	// parked are the jobs that wait for a lock, in the order of their turn.
	// Only the pool's loop touches them.
	parked []offer

	mu sync.Mutex
	// users counts the tasks in each slot, and busy those in all.
	users []int
	busy  int
	// stirred says that some job has moved, so a lock may have come free.
	stirred bool
}

// A lane is the queue of one priority. Its other fields are guarded by the pool's mutex.
type lane struct {
	priority job.Priority
	queue    *broker.Queue
	// ready says that the queue may hold a job.
	ready bool
	// announced and taken are the newest records heard of and received, and
	// chases counts the second looks that the difference has caused.
	announced, taken uint64
	chases           int
}

// An offer is a pending job that this worker could run.
type offer struct {
	delivery *broker.Delivery
	tool     *toolsets.Tool
	locks    []job.Lock
	// lockKey is equal for offers that wait for the same thing.
	lockKey string
}

func newPool(ctx context.Context, w *Worker, name string, slots int) (*pool, error) {
	if !job.ValidName(name) || slots < 1 {
		return nil, job.Errorf(job.CodeInvalid, "a pool needs a name of letters, digits, '_' and '-', and at least one slot")
	}
	p := &pool{w: w, slots: slots, devices: w.self.Devices[name], users: make([]int, slots), wake: make(chan struct{}, 1)}
	for _, priority := range job.Priorities() {
		queue, err := w.conn.Queue(ctx, name, priority, w.ackWait())
		if err != nil {
			return nil, err
		}
		p.lanes = append(p.lanes, &lane{priority: priority, queue: queue, ready: true})
	}
	return p, nil
}

func (p *pool) run(ctx context.Context) {
	tick, beat := time.NewTicker(p.w.tick()), time.NewTicker(p.w.beat())
	defer tick.Stop()
	defer beat.Stop()
	defer p.handBack()
	for {
		p.fill(ctx)
		select {
		case <-p.wake:
		case <-tick.C:
			p.lookAgain() // nothing announces a delivery that comes a second time
		case <-beat.C:
			if p.free() <= 0 {
				p.handBack()
			}
			for _, o := range p.parked {
				o.delivery.KeepAlive()
			}
		case <-ctx.Done():
			return
		}
	}
}

// change edits the pool's state and wakes its loop.
func (p *pool) change(edit func()) {
	p.mu.Lock()
	edit()
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *pool) hear(e broker.Event) {
	p.change(func() {
		p.stirred = p.stirred || !e.Queued
		for _, l := range p.lanes {
			if e.Queued && l.priority == e.Priority {
				l.ready, l.announced, l.chases = true, e.Seq, 0
			}
		}
	})
}

func (p *pool) lookAgain() {
	p.change(func() {
		p.stirred = true
		for _, l := range p.lanes {
			l.ready = true
		}
	})
}

func (p *pool) free() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.slots - p.busy
}

// fill starts jobs until the slots are full or no job is ready.
func (p *pool) fill(ctx context.Context) {
	for ctx.Err() == nil && p.free() > 0 && p.w.conn.Connected() {
		l := p.nextLane()
		// Parked jobs are older than any in their lane, but yield to a higher one.
		if len(p.parked) > 0 && (l == nil || rank(p.parked[0].delivery.Job.Priority) <= rank(l.priority)) && p.unpark(ctx) {
			continue
		}
		if l == nil {
			return
		}
		if deliveries := p.take(ctx, l); len(deliveries) > 0 {
			tools := p.w.cfg.Catalog.View() // read after the jobs, it knows every manifest that their callers did
			for _, d := range deliveries {
				p.consider(ctx, d, tools)
			}
		}
	}
}

func rank(priority job.Priority) int { return slices.Index(job.Priorities(), priority) }

func (p *pool) nextLane() *lane {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.IndexFunc(p.lanes, func(l *lane) bool { return l.ready }); i >= 0 {
		return p.lanes[i]
	}
	return nil
}

func (p *pool) take(ctx context.Context, l *lane) []*broker.Delivery {
	const maxChases = 4

	p.mu.Lock()
	l.ready = false
	want := p.slots - p.busy
	p.mu.Unlock()
	if want <= 0 { // an adopted job has just taken the slot
		return nil
	}
	deliveries, err := l.queue.Take(ctx, want)
	if err != nil && ctx.Err() == nil && p.w.conn.Connected() {
		p.w.log.Warn("taking jobs", "error", err)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	for _, d := range deliveries {
		l.taken = max(l.taken, d.Job.Seq)
	}
	switch {
	case len(deliveries) == want:
		l.ready = true
	case l.announced > l.taken && l.chases < maxChases:
		// Another worker got it, or the news was quicker than the consumer.
		time.AfterFunc(250*time.Microsecond<<(2*l.chases), func() { p.change(func() { l.ready = true }) })
		l.chases++
	}
	return deliveries
}

// consider decides what a delivery calls for.
func (p *pool) consider(ctx context.Context, d *broker.Delivery, tools *toolsets.View) {
	if d.Unreadable != nil {
		if !d.Repeated {
			p.w.log.Warn("leaving a job for another worker", "error", d.Unreadable)
		}
		d.Delay(p.w.cfg.Lease)
		return
	}
	// A first delivery is rarely stale, and if it is, the fence refuses the claim.
	if d.Repeated && !p.w.stillPending(ctx, d) {
		return
	}
	if wait := time.Until(d.Job.NotBefore); wait > 0 {
		d.Delay(wait)
		time.AfterFunc(wait+10*time.Millisecond, p.lookAgain)
		return
	}
	tool := tools.Tool(d.Job.Tool)
	if tool == nil || p.w.executor(tool) == nil {
		d.Delay(unknownDelay)
		return
	}
	o := offer{delivery: d, tool: tool}
	if !tool.MayLock() {
		p.w.claim(o, p)
		return
	}
	data, err := p.w.conn.Inline(ctx, d.Job.Args, d.Job.ArgsBlob)
	if err != nil {
		d.Delay(unknownDelay)
		return
	}
	args, _ := toolsets.ParseArgs(data) // the run will report what is wrong with them
	o.locks = tool.Locks(args)
	o.lockKey = fmt.Sprint(o.locks)
	p.park(o)
}

// park keeps a job that needs a lock here, in order and without a slot. Handing
// it back instead would shuffle the queue each time that it was offered.
func (p *pool) park(o offer) {
	j := o.delivery.Job
	i, found := slices.BinarySearchFunc(p.parked, j, func(other offer, j job.Job) int {
		return cmp.Or(rank(other.delivery.Job.Priority)-rank(j.Priority), cmp.Compare(other.delivery.Job.Seq, j.Seq))
	})
	switch {
	case found:
		p.parked[i] = o
	case len(p.parked) >= maxParked:
		o.delivery.Delay(p.w.cfg.Lease)
	default:
		p.parked = slices.Insert(p.parked, i, o)
	}
	if i == 0 || i < len(p.parked) && p.parked[i-1].lockKey != o.lockKey {
		p.change(func() { p.stirred = true })
	}
}

// unpark starts the parked jobs whose locks are free. It reports false,
// having done nothing, if no job has moved since it last looked.
func (p *pool) unpark(ctx context.Context) bool {
	p.mu.Lock()
	stirred := p.stirred
	p.stirred = false
	p.mu.Unlock()
	if !stirred {
		return false
	}
	blocked := map[string]bool{}
	p.parked = slices.DeleteFunc(p.parked, func(o offer) bool {
		if p.free() <= 0 || blocked[o.lockKey] {
			return false
		}
		// The manifest may have changed during the wait; then the job is weighed anew.
		if tool, _ := p.w.cfg.Catalog.Lookup(o.tool.Name); tool != o.tool {
			o.delivery.Delay(0)
			return true
		}
		for _, lock := range o.locks {
			acquired, err := p.w.conn.Acquire(ctx, o.delivery.Job, lock)
			if err != nil && ctx.Err() == nil {
				p.w.log.Warn("taking a lock", "lock", lock.Name, "error", err)
			}
			if !acquired {
				blocked[o.lockKey] = true
				return false
			}
		}
		p.w.claim(o, p)
		return true
	})
	return true
}

// handBack offers the parked jobs to other workers.
func (p *pool) handBack() {
	for _, o := range p.parked {
		o.delivery.Delay(0)
	}
	p.parked = nil
}

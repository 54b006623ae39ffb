package consumers

import (
	"errors"
	"slices"
	"sync"
)

// Slot is the place in a pool that a run has to itself.
type Slot struct {
	// Number counts from 0 on each worker.
	Number int
	// Device is the slot's own, if the pool has devices.
	Device string
}

// Slot returns the run's slot.
func (t *Task) Slot() Slot { return Slot{t.entry.Slot, t.entry.Device} }

// errOthersDevice keeps a worker from adopting a command that would leave the
// device's own worker free to start another on it.
var errOthersDevice = errors.New("the command uses a device of another worker")

// occupy gives a task a slot. One that is being adopted goes back to the slot
// that it had, or to another of its device, if need be beside another task.
func (p *pool) occupy(t *Task, adopted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fit := func(slot int) (points int) {
		for _, merit := range []bool{adopted && p.device(slot) == t.entry.Device, p.users[slot] == 0, adopted && slot == t.entry.Slot} {
			if points *= 2; merit {
				points++
			}
		}
		return points
	}
	var slot int
	for other := range p.users {
		if fit(other) > fit(slot) {
			slot = other
		}
	}
	if !adopted {
		t.entry.Slot, t.entry.Device = slot, p.device(slot)
	}
	p.users[slot]++
	p.busy++
	t.releaseSlot = sync.OnceFunc(func() { p.change(func() { p.users[slot]--; p.busy-- }) })
}

func (p *pool) device(slot int) string {
	if slot < len(p.devices) {
		return p.devices[slot]
	}
	return ""
}

// mayAdopt reports whether this worker is the one for a command on a device, which may be none.
func (w *Worker) mayAdopt(pool, device string) bool {
	p := w.pools[pool]
	return device == "" || p != nil && (len(p.devices) == 0 || slices.Contains(p.devices, device))
}

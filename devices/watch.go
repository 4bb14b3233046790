package devices

import (
	"slices"
	"sync"

	"github.com/gradbook/gradbook/compiler"
	"github.com/gradbook/gradbook/internal/anatomy"
	"github.com/gradbook/gradbook/internal/graph"
)

// maxWatched bounds the inputs that a watch keeps alive when a loop's shapes change on every turn.
const maxWatched = 100

type watch struct {
	schedules []*compiler.Schedule
	seen      map[*compilation]bool
}

var watches struct {
	sync.Mutex
	active []*watch
}

// Watch runs f, and lists the schedule of each plan that any goroutine computed meanwhile, once. It keeps the first
// hundred, and counts the others. It is for the views, and no promise.
func Watch(f func()) (schedules []*compiler.Schedule, others anatomy.Omitted) {
	w := &watch{seen: map[*compilation]bool{}}
	watches.Lock()
	watches.active = append(watches.active, w)
	watches.Unlock()
	defer func() {
		watches.Lock()
		defer watches.Unlock()
		watches.active = slices.DeleteFunc(watches.active, func(other *watch) bool { return other == w })
		schedules, others = w.schedules, anatomy.Omitted(len(w.seen)-len(w.schedules))
	}()
	f()
	return nil, 0
}

// showWatches tells the watches of a plan that is about to run.
func (d *Device) showWatches(plan *compilation, trace *graph.Trace) {
	watches.Lock()
	defer watches.Unlock()
	for _, w := range watches.active {
		if w.seen[plan] {
			continue
		}
		if w.seen[plan] = true; len(w.schedules) == maxWatched {
			continue
		}
		// Only the device ref gets here with a graph that cannot be fused, and watching must not make it fail.
		if s, err := d.schedule(trace); err == nil {
			w.schedules = append(w.schedules, s)
		}
	}
}

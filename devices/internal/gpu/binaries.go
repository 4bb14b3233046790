package gpu

import (
	"runtime"
	"sync"
	"time"

	"github.com/gradbook/gradbook/devices/internal/cache"
)

// quietPeriod is how long no plan must have run before binaries are fetched from a CPU's driver.
const quietPeriod = 300 * time.Millisecond

// binaries keeps built code in the cache. A GPU's driver has it at hand. PoCL compiles each function once more, on
// the cores that run them, so there that waits until the device is idle.
type binaries struct {
	cache *cache.Cache

	mutex   sync.Mutex
	waiting []*executable
	timer   *time.Timer
}

// maxWaiting bounds the modules that are kept alive only to be saved.
const maxWaiting = 256

// ran is called after each run, which is its first if the executable is new.
func (b *binaries) ran(e *executable, first bool) {
	fresh := first && e.unsaved != nil && b.cache != nil
	if !e.driver.backend.Info().Target.GPU.Emulated {
		if fresh {
			b.save(e)
		}
		return
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if fresh && len(b.waiting) < maxWaiting {
		b.waiting = append(b.waiting, e)
	}
	b.postpone(quietPeriod)
}

func (b *binaries) postpone(by time.Duration) {
	switch {
	case len(b.waiting) == 0:
	case b.timer == nil:
		b.timer = time.AfterFunc(by, b.saveNext)
	default:
		b.timer.Reset(by)
	}
}

func (b *binaries) saveNext() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.waiting) == 0 {
		return
	}
	e := b.waiting[0]
	if e.driver.busy.Load() == 0 {
		b.waiting[0], b.waiting = nil, b.waiting[1:]
		b.mutex.Unlock()
		b.save(e)
		b.mutex.Lock()
	}
	b.postpone(quietPeriod)
}

// save drops a failure: the code is then built again next time.
func (b *binaries) save(e *executable) {
	e.driver.inCompiler(func() {
		if binary, err := e.module.Binary(); err == nil {
			b.cache.Put(*e.unsaved, binary)
		}
	})
	runtime.KeepAlive(e)
}

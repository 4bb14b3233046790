package gpu

import (
	"sync"
	"time"
)

// watchPeriod bounds how long a foreign handler stays installed. A look at all handlers takes some 10 µs.
const watchPeriod = 500 * time.Microsecond

var signals struct {
	sync.Mutex
	callers int
	saved   handlers
	stop    chan struct{}
}

// KeepSignals runs a call into a driver that may load a compiler, and keeps Go's signal handlers installed.
// LLVM, inside PoCL and NVRTC, replaces them: an interrupt then fails the build or ends the process, and what it puts
// back later lacks the flags that Go needs. So they are put back while the call runs, as well as after it.
func KeepSignals(call func()) {
	defer shieldChildren()()
	signals.Lock()
	if signals.callers++; signals.callers == 1 {
		signals.saved, signals.stop = currentHandlers(), make(chan struct{})
		go watchSignals(signals.stop)
	}
	signals.Unlock()
	defer func() {
		signals.Lock()
		defer signals.Unlock()
		signals.saved.restore()
		if signals.callers--; signals.callers == 0 {
			close(signals.stop)
		}
	}()
	call()
}

func watchSignals(stop <-chan struct{}) {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-stop:
			return
		case <-ticker.C:
			signals.Lock()
			if signals.callers > 0 {
				signals.saved.restore()
			}
			signals.Unlock()
		}
	}
}

// handlers has the action of each classic signal. No driver was seen to touch the real-time ones.
type handlers [32]action

func currentHandlers() (h handlers) {
	for signal := 1; signal < len(h); signal++ {
		sigaction(signal, nil, &h[signal])
	}
	return h
}

func (h *handlers) restore() {
	for signal, now := range currentHandlers() {
		if now != h[signal] {
			sigaction(signal, &h[signal], nil)
		}
	}
}

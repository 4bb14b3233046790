// Package pool holds the memory of tensors outside Go's heap, and reclaims it when its owners are collected.
//
// The collector cannot see this memory, so dropping large tensors would never start a collection. The pool counts
// the bytes that it hands out and starts one itself at a budget.
package pool

import (
	"fmt"
	"math/bits"
	"os"
	"runtime"
	"sync"
	"weak"
)

const (
	// heapLimit is the largest buffer taken from Go's heap, where an allocation costs less than tracking a block.
	heapLimit = 8 << 10
	// minBudget is how much is handed out between collections. A larger budget makes collections rarer, but
	// cycles results through more memory than the last-level cache holds.
	minBudget = 48 << 20
)

// Pool is safe for concurrent use.
type Pool struct {
	mutex     sync.Mutex
	limit     int  // the most that may be mapped at once
	guarded   bool // each block ends at an inaccessible page
	idle      map[int][]*Block
	leases    []lease
	mapped    int
	idleBytes int
	handedOut int // since the last sweep
	kept      int // what the last sweep found in use
	collected weak.Pointer[Buffer]
}

// Block is memory that its taker gives back.
type Block struct {
	Bytes   []byte
	mapping []byte
	class   int
}

// A lease is a block that goes back once its buffer is unreachable.
type lease struct {
	owner weak.Pointer[Buffer]
	slot  *slot
}

// A slot is emptied when the block goes back early or passes to another buffer.
type slot struct{ block *Block }

// New makes a pool that may use all of the machine's memory. In a guarded pool, which is for tests of generated code,
// an access past the end of any block faults.
func New(guarded bool) *Pool {
	return &Pool{limit: machineMemory(), guarded: guarded, idle: map[int][]*Block{}}
}

// Guarded reports whether the pool is guarded.
func (p *Pool) Guarded() bool { return p.guarded }

// InUse is the bytes of the blocks that have not come back.
func (p *Pool) InUse() int64 {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return int64(p.mapped - p.idleBytes)
}

// sizeClass rounds up to a page and to one of eight sizes per power of two, so that near sizes share blocks.
func sizeClass(size int) int {
	step := max(os.Getpagesize(), 1<<max(bits.Len(uint(size))-4, 0))
	return (size + step - 1) / step * step
}

// Take returns a block of undefined contents.
func (p *Pool) Take(size int) (*Block, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.take(size)
}

// Give takes a block back.
func (p *Pool) Give(b *Block) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.give(b)
}

func (p *Pool) give(b *Block) {
	p.idle[b.class] = append(p.idle[b.class], b)
	p.idleBytes += b.class
}

func (p *Pool) take(size int) (*Block, error) {
	if size < 0 || size > p.limit {
		return nil, fmt.Errorf("out of memory: %s is more than the %s that this machine has", amount(size), amount(p.limit))
	}
	class := sizeClass(max(size, 1))
	if len(p.idle[class]) == 0 {
		if p.handedOut+class > p.budget() && p.handedOut > 0 {
			runtime.GC()
		}
		if p.collected.Value() == nil {
			p.sweep(class)
		}
	}
	b := p.reuse(class)
	if b == nil {
		var err error
		if b, err = p.grow(class); err != nil {
			return nil, err
		}
	}
	start := 0
	if p.guarded {
		start = class - size
	}
	b.Bytes = b.mapping[start : start+size : start+size]
	return b, nil
}

func (p *Pool) budget() int { return max(minBudget, p.kept/2) }

// reuse takes the block that came back last, which is the likeliest to be in a cache.
func (p *Pool) reuse(class int) *Block {
	list := p.idle[class]
	if len(list) == 0 {
		return nil
	}
	p.idle[class], p.idleBytes = list[:len(list)-1], p.idleBytes-class
	return list[len(list)-1]
}

func (p *Pool) grow(class int) (*Block, error) {
	p.trim(2*p.budget(), class)
	mapping, err := p.mapWithinLimit(class)
	if err != nil {
		runtime.GC()
		p.sweep(class)
		if b := p.reuse(class); b != nil {
			return b, nil
		}
		p.trim(0, class)
		if mapping, err = p.mapWithinLimit(class); err != nil {
			return nil, fmt.Errorf("out of memory: no room for %s beside the %s in use: %w", amount(class), amount(p.mapped), err)
		}
	}
	p.mapped += class
	return &Block{mapping: mapping, class: class}, nil
}

func (p *Pool) mapWithinLimit(class int) ([]byte, error) {
	if p.mapped+class > p.limit {
		return nil, fmt.Errorf("this machine has %s", amount(p.limit))
	}
	if err := checkAvailable(class); err != nil {
		return nil, err
	}
	return mapMemory(class, p.guarded)
}

// sweep takes back the blocks of collected buffers.
func (p *Pool) sweep(wanted int) {
	live := p.leases[:0]
	p.kept = 0
	for _, l := range p.leases {
		switch {
		case l.slot.block == nil:
		case l.owner.Value() == nil:
			p.give(l.slot.block)
		default:
			live = append(live, l)
			p.kept += l.slot.block.class
		}
	}
	clear(p.leases[len(live):])
	p.leases, p.handedOut = live, 0
	p.collected = weak.Make(new(Buffer))
	p.trim(4*max(p.budget(), wanted), 0)
}

// trim unmaps idle blocks, but for those of one class, until they take no more than keep.
func (p *Pool) trim(keep, spared int) {
	for class := range p.idle {
		for class != spared && p.idleBytes > keep && len(p.idle[class]) > 0 {
			unmapMemory(p.reuse(class).mapping)
			p.mapped -= class
		}
	}
}

func amount(bytes int) string {
	value, unit := float64(uint(bytes))/(1<<10), "KiB"
	for _, next := range []string{"MiB", "GiB", "TiB", "PiB"} {
		if value < 1<<10 {
			break
		}
		value, unit = value/(1<<10), next
	}
	return fmt.Sprintf("%.1f %s", value, unit)
}

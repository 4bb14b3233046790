// Package display carries rich output from the libraries to whichever front end is running.
package display

import (
	"fmt"
	"os"
	"strings"
	"sync/atomic"
)

// Bundle is one value in several forms, by MIME type. It always has "text/plain".
// Binary forms, such as "image/png", are raw bytes: the front end encodes them.
type Bundle map[string][]byte

// Text is the plain form.
func (b Bundle) Text() string { return string(b["text/plain"]) }

// Sink is a front end. Its methods are safe for concurrent use.
type Sink interface {
	// Show adds an output. If id is not empty, Update can replace the output later.
	Show(id string, bundle Bundle)
	// Update replaces the output that was shown with id.
	Update(id string, bundle Bundle)
	// Clear removes the running cell's outputs; with wait, only once the next one arrives.
	Clear(wait bool)
}

var sink atomic.Pointer[Sink]

// Use makes s the front end, and returns the one before it.
func Use(s Sink) Sink {
	if old := sink.Swap(&s); old != nil {
		return *old
	}
	return plain{}
}

// Current is the front end. With none set, as in a compiled program, plain text goes to standard output.
func Current() Sink {
	if s := sink.Load(); s != nil {
		return *s
	}
	return plain{}
}

type plain struct{}

// IsPlain reports whether s stands in for a front end. It cannot update an output, and drops those that have an ID.
func IsPlain(s Sink) bool { return s == plain{} }

func (plain) Show(id string, bundle Bundle) {
	if id == "" {
		_, _ = fmt.Fprintln(os.Stdout, strings.TrimSuffix(bundle.Text(), "\n"))
	}
}

func (plain) Update(string, Bundle) {}
func (plain) Clear(bool)            {}

package hooks

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/gotype/plan"
	"github.com/kvmap/kvmap/internal/mem"
)

// Change is a write of one record, whose hooks are still to be called.
type Change struct {
	Hooks *List
	// Schema is the writer's.
	Schema *entity.Schema
	Key    []byte
	// Old and Next have no codec where there is no record.
	Old, Next record.Record
}

// Run calls the hooks of each change in order, and stops at the first error. *depth is
// how many hooks have led to the changes, and is higher while Run lasts.
func Run(ctx context.Context, changes []Change, depth *int) error {
	r := &run{Context: ctx, remaining: structsFor(changes)}
	r.decoder.Expect(r.remaining)
	before := *depth
	r.enter(before)
	*depth = r.depth
	defer func() {
		*depth = before
		r.leave()
	}()
	if r.tooDeep() {
		return r.failChain(&changes[0])
	}
	for i := range changes {
		c := &changes[i]
		for _, h := range c.Hooks.hooks {
			err := r.call(h, c)
			if endless := r.chainError(); endless != nil {
				return endless
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// structsFor returns the most structs that the hooks of some changes get.
func structsFor(changes []Change) (n int) {
	for i := range changes {
		c := &changes[i]
		n += len(c.Hooks.hooks)
		if c.Old.Codec != "" && c.Next.Codec != "" {
			n += len(c.Hooks.hooks)
		}
	}
	return n
}

// run is one call of Run, and the ctx that its hooks get.
type run struct {
	context.Context
	nesting
	decoder plan.Decoder
	scratch []byte
	// remaining counts the structs that are still expected.
	remaining int
	// spare is a slice of structs, of which the first unused are not handed out yet.
	spare  reflect.Value
	unused int
}

// newStruct returns a zero struct. In a long run it allocates several at once, but so few
// that a hook which keeps one does not hold on to much.
func (r *run) newStruct(t reflect.Type) mem.Pointer {
	const together, largest = 16, 1024
	r.remaining--
	if r.unused == 0 && r.remaining >= together && t.Size() <= largest {
		r.spare = reflect.MakeSlice(reflect.SliceOf(t), together, together)
		r.unused = together
	}
	if r.unused == 0 || r.spare.Type().Elem() != t {
		return mem.New(t)
	}
	r.unused--
	return r.spare.Index(r.unused).Addr().UnsafePointer()
}

func (r *run) call(h *Hook, c *Change) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = c.Schema.Fail(c.Key, panicError(cause))
		}
	}()
	old, next, err := r.structs(h, c)
	if err != nil {
		return c.Schema.Fail(c.Key, fmt.Errorf("cannot read the record for its OnWrite hook: %w", err))
	}
	if old == nil && next == nil {
		return nil
	}
	if err := h.Call(r, old, next); err != nil {
		// The error may be about another record, which would then hide this one.
		return c.Schema.Fail(c.Key, Refusal{err})
	}
	return nil
}

// Refusal is the error that a hook has returned.
type Refusal struct{ cause error }

func (r Refusal) Error() string { return "OnWrite: " + r.cause.Error() }
func (r Refusal) Unwrap() error { return r.cause }

// structs returns the two records of a change as a hook sees them.
func (r *run) structs(h *Hook, c *Change) (old, next mem.Pointer, _ error) {
	s, err := h.Entity.Schema()
	if err != nil {
		return nil, nil, err
	}
	old, err = r.decode(h, s, c.Old)
	if err != nil && !errors.Is(err, errs.ErrCorrupt) { // a write may replace a damaged record
		return nil, nil, err
	}
	next, err = r.decode(h, s, c.Next)
	if err != nil || h.Attach == nil {
		return old, next, err
	}
	return old, next, h.Attach(r, []mem.Pointer{old, next})
}

// decode returns nil for no record, and for one outside the hook's scope.
func (r *run) decode(h *Hook, s *entity.Schema, rec record.Record) (_ mem.Pointer, err error) {
	if rec.Codec == "" {
		return nil, nil
	}
	var document []byte
	if h.Within != nil {
		document, err = s.Converter.Doc(new([]byte), rec)
		if err != nil {
			return nil, err
		}
		inside, err := h.Within(s, document)
		if err != nil || !inside {
			return nil, err
		}
	}
	p := r.newStruct(s.Model.Go)
	if err := s.Converter.Decode(&r.decoder, &r.scratch, p, rec, document); err != nil {
		return nil, err
	}
	return p, nil
}

// panicError names the place of a panic. Call it while the panic's frames are on the stack.
func panicError(cause any) error {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	place := ""
	panicking := false
	for more := true; more && place == ""; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if panicking && !inRuntime {
			place = fmt.Sprintf(" at %s:%d", frame.File, frame.Line)
		}
		panicking = panicking || inRuntime
	}
	return errs.New(errs.ErrInvalid, "an OnWrite hook panicked%s: %v", place, cause)
}

package core

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
)

// noteForHooks keeps a change for callHooks. next is nil for a delete.
func (w *Writer) noteForHooks(m *Mutation, old *oldRecord, next *entity.Record) {
	change := hooks.Change{Hooks: m.hooks, Schema: m.Schema, Key: m.Key, Old: old.Record.Record}
	if next != nil {
		change.Next = next.Record
		w.payloads = append(w.payloads, next.Payload...)
		change.Next.Payload = w.payloads[len(w.payloads)-len(next.Payload):]
	}
	w.changes = append(w.changes, change)
}

// takeChanges leaves it to the caller to call the hooks of the changes so far.
func (w *Writer) takeChanges() []hooks.Change {
	changes := w.changes
	if len(changes) > 0 {
		w.changes = nil
		w.payloads = nil
	}
	return changes
}

func (tx *Tx) callHooks(ctx context.Context, changes []hooks.Change) error {
	if len(changes) == 0 {
		return nil
	}
	return tx.Call(ctx, func(ctx context.Context) error { return hooks.Run(ctx, changes, &tx.hookDepth) })
}

// innermostScope is the key under which a ctx has its latest scope, of whichever DB.
type innermostScope struct{}

// AfterCommit calls fn once the innermost transaction of ctx has committed, or at once
// outside any. A View keeps fn until it has succeeded, and then passes it outwards.
func AfterCommit(ctx context.Context, fn func()) {
	s, _ := ctx.Value(innermostScope{}).(*scope)
	switch {
	case s == nil:
		fn()
	case s.isView:
		if !s.afterView.Add(fn) {
			AfterCommit(s.Context, fn)
		}
	case !s.undone() && !s.tx.afterCommit.Add(fn):
		fn()
	}
}

// undone reports whether the function of a scope, or of one around it in its transaction, has failed.
func (s *scope) undone() bool {
	for tx := s.tx; s != nil && s.tx == tx; s, _ = s.Context.Value(s.db).(*scope) {
		if s.failed.Load() {
			return true
		}
	}
	return false
}

// Detach returns a ctx that belongs to no transaction or snapshot of any DB.
func Detach(ctx context.Context) context.Context { return detached{ctx} }

type detached struct{ context.Context }

func (d detached) Value(key any) any {
	switch key.(type) {
	case *DB, innermostScope:
		return nil
	}
	return d.Context.Value(key)
}

package lock

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/mem"
)

// State is a lock as the store has it.
type State lockRecord

// List returns every lock that was ever taken, in the order of their names. It never writes.
func List(ctx context.Context, db *core.DB) ([]State, error) {
	all, err := untyped.DecodeAll[State](ctx, db, lockEntity)
	slices.SortFunc(all, func(a, b State) int { return strings.Compare(a.Name, b.Name) })
	return all, err
}

// SeemsAlive reports whether the lock is held, and was renewed within its lease by the time of day.
func (s State) SeemsAlive(now time.Time) bool {
	return s.Holder != "" && now.Sub(s.Renewed).Abs() < s.Lease
}

// RaiseToken makes sure that the lock's next holder gets a greater token than the given one.
func (ls *Locks) RaiseToken(ctx context.Context, name string, token int64) error {
	a := &acquisition{Locks: ls, name: name}
	return ls.db.Update(ctx, func(ctx context.Context) error {
		r, err := a.read(ctx)
		if err != nil || r.Token >= token {
			return err
		}
		r.Token = token
		return ls.records.Put(ctx, []mem.Pointer{mem.Of(r)}, nil, false)
	})
}

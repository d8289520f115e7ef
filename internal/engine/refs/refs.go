// Package refs holds a transaction to the ondelete tags before it commits: it cascades,
// unlinks and restricts, and requires the targets of the records written.
//
// It decides which records change, and leaves changing them to the one writer, behind [Host].
package refs

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/hooks"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/txn"
)

// Host is the transaction whose references are enforced.
type Host interface {
	// Record returns the record under a key, as the transaction has left it so far.
	Record(ctx context.Context, s *entity.Schema, key []byte) (entity.Record, error)
	// Referrer returns the entity with a name, to be written within a scope, and its schema.
	Referrer(ctx context.Context, name string, scope *subset.Scope) (Referrer, *entity.Schema, error)
	// CallHooks calls the hooks of changes that depth other hooks have led to.
	CallHooks(ctx context.Context, changes []hooks.Change, depth int) error
}

// Referrer writes the records of an entity that refers to deleted ones. It calls no hooks,
// and returns the changes that have some.
type Referrer interface {
	// Delete returns [subset.ErrReachesOutside] itself if a record is outside the scope.
	Delete(ctx context.Context, keys [][]byte) ([]hooks.Change, error)
	// Edit stores the document that edit returns for each key, unless that is nil.
	Edit(ctx context.Context, keys [][]byte, edit func(key []byte) ([]byte, error)) ([]hooks.Change, error)
}

// Origin is the entity of a change, and the scope that it was made through.
type Origin struct {
	Schema *entity.Schema
	Scope  *subset.Scope
}

// Record is a record that the transaction has written or deleted.
type Record struct {
	Origin
	Key []byte
	// When is how many changes the transaction had made by then.
	When int
	// HookDepth is how many hooks had led to the change.
	HookDepth int
}

// Pending has the records whose references are still to be enforced, in the order of their changes.
type Pending struct {
	Written []Record
	Deleted []Record
}

// Enforcer enforces the references of one run of a transaction.
type Enforcer struct {
	Tx      *txn.Tx
	Host    Host
	Schemas *schemas.Cache
	// Pending grows while the Host writes.
	Pending *Pending
}

// Enforce holds the transaction's state to every ondelete tag in the catalog.
func (e Enforcer) Enforce(ctx context.Context) error {
	restricting, err := e.followDeletions(ctx, nil, 0)
	if err != nil {
		return err
	}
	for _, o := range restricting { // last, since a cascade or a hook may remove a record that would restrict
		if err := o.restrict(ctx); err != nil {
			return o.scope.Conceal(err)
		}
	}
	return e.requireTargets(ctx)
}

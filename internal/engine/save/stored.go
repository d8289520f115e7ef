package save

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/subset"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/mem"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// readStored returns the stored records under some nodes' keys, as structs, from one
// request. It leaves out those that are damaged, which a write may replace.
func (g *graph) readStored(ctx context.Context, nodes []*node) (map[*node]mem.Pointer, error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	var asked []*node
	var keys []stores.Key
	seen := map[*node]bool{}
	for _, n := range nodes {
		if !seen[n] && !n.MustBeNew() && !n.hasZeroKey() {
			seen[n] = true
			asked = append(asked, n)
			keys = append(keys, stores.Key{Space: n.Schema.Space, Bytes: n.Key})
		}
	}
	if len(keys) == 0 {
		return nil, nil
	}
	var source txn.Reader = g.tx.Tx
	if g.perRecord { // no one transaction has room for them
		source = txn.Detached(g.tx.DB().Uncached())
	}
	found := make(map[*node]mem.Pointer, len(keys))
	err := source.Get(ctx, keys, func(i int, e stores.Entry) error {
		opener := entity.Opener{Schema: asked[i].Schema}
		scope := asked[i].Entity.Scope()
		p, err := scope.OpenStruct(&opener, e)
		if errors.Is(err, errs.ErrCorrupt) {
			return nil
		}
		if err != nil {
			return scope.ConcealValues(err)
		}
		if p == nil { // before anything is compared with it
			return asked[i].fail(subset.ErrOldOutside)
		}
		found[asked[i]] = p
		return nil
	})
	return found, err
}

// findTargets calls found with the place of each key that has a record in the write's scope.
func (g *graph) findTargets(ctx context.Context, keys []stores.Key, found func(int)) error {
	if len(keys) == 0 {
		return nil
	}
	var source txn.Reader = g.tx.Tx
	if g.tx.DB().Sharded() {
		source = txn.Detached(g.tx.DB().Uncached())
	}
	return source.Get(ctx, keys, func(i int, e stores.Entry) error {
		hidden, err := g.request.Binding.Handle.Scope().Hides(keys[i].Space, e)
		if !hidden {
			found(i)
		}
		return err
	})
}

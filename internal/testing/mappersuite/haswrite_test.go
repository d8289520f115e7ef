package mappersuite_test

import (
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type hNode struct {
	_        struct{} `kv:"entity=nodes"`
	ID       int      `kv:"key"`
	Marked   bool
	ParentID int      `kv:"ref=nodes,index"`
	Parent   *hNode   `kv:"join=ParentID"`
	Children []*hNode `kv:"backref=ParentID"`
}

// hPairs is more than a batch, so that a child is written before its parent is read.
const hPairs = 1010

// newHPairs stores marked children, and after them an unmarked parent for each.
func newHPairs(t *testing.T, db *mapper.DB) *mapper.Collection[hNode, int] {
	t.Helper()
	nodes := register[hNode, int](t, db)
	qImport(t, nodes, 2*hPairs, func(i int) *hNode {
		if i < hPairs {
			return &hNode{ID: i + 1, Marked: true, ParentID: i + 1 + hPairs}
		}
		return &hNode{ID: i + 1}
	})
	return nodes
}

func TestDeleteSparesARecordThatMatchesOnlyAfterAnEarlierBatch(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		nodes := newHPairs(t, db)
		// The range makes the query's own side the smaller one.
		leaves := nodes.Where(mapper.Ge("ID", 2), mapper.Not(mapper.Has("Children")))
		n, err := leaves.Delete(t.Context())
		ok(t, err)
		qEqual(t, n, hPairs-1)
		qCounts(t, nodes.Where(mapper.Gt("ID", hPairs)), hPairs)
	})
}

func TestUpdateSparesARecordThatMatchesOnlyAfterAnEarlierBatch(t *testing.T) {
	eachAtomicDB(t, func(t *testing.T, db *mapper.DB) {
		nodes := newHPairs(t, db)
		q := nodes.Where(mapper.Ge("ID", 2), mapper.Not(mapper.Has("Children", mapper.Eq("Marked", true))))
		n, err := q.Update(t.Context(), func(node *hNode) error {
			node.Marked = !node.Marked
			return nil
		})
		ok(t, err)
		qEqual(t, n, hPairs-1)
		qCounts(t, nodes.Where(mapper.Gt("ID", hPairs), mapper.Eq("Marked", true)), 0)
	})
}

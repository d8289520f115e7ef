package storetest_test

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
	"github.com/kvmap/kvmap/stores/storetest"
)

// limited can do no more than caps says, so the suite fails on it if it asks for more.
type limited struct {
	stores.Store
	caps stores.Capabilities
}

func (l limited) Capabilities() stores.Capabilities { return l.caps }

func (l limited) Commit(ctx context.Context, b *stores.Batch) error {
	if err := l.caps.Admit(b); err != nil {
		return err
	}
	keys := map[[2]string]bool{}
	for _, w := range b.Writes {
		keys[[2]string{w.Space, string(w.Key)}] = true
	}
	if len(keys) < len(b.Writes) {
		return stores.ErrInvalid
	}
	for _, c := range b.Checks {
		keys[[2]string{c.Space, string(c.Key)}] = true
		if c.Kind == stores.RangeUnchanged && !l.caps.Ordered {
			return stores.ErrUnsupported
		}
	}
	if len(keys) > 1 && !l.caps.Atomic {
		return stores.ErrUnsupported
	}
	return l.Store.Commit(ctx, b)
}

// unordered scans backwards, takes Limit as a hint, and has cursors that are not keys.
type unordered struct{ limited }

func needsOrder(r stores.Range) bool { return len(r.Start)+len(r.End) > 0 || r.Reverse || r.Stamp }

func (u unordered) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	if slices.ContainsFunc(ranges, needsOrder) {
		return nil, stores.ErrUnsupported
	}
	const mark = "cursor:"
	ranges = slices.Clone(ranges)
	for i, r := range ranges {
		ranges[i] = stores.Range{Space: r.Space, Reverse: true, Limit: 2 * r.Limit, Resume: bytes.TrimPrefix(r.Resume, []byte(mark))}
	}
	scanned, err := u.Store.Scan(ctx, ranges, visit)
	for i, s := range scanned {
		if s.Resume != nil {
			scanned[i].Resume = append([]byte(mark), s.Resume...)
		}
	}
	return scanned, err
}

func (u unordered) Count(ctx context.Context, r stores.Range) (int, error) {
	if needsOrder(r) {
		return 0, stores.ErrUnsupported
	}
	return u.Store.Count(ctx, r)
}

func TestSuiteKeepsToStatedLimits(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store {
		return limited{memory.New(), stores.Capabilities{
			Ordered: true, Atomic: true, MaxKey: 64, MaxValue: 1000, MaxBatchOps: 16, MaxBatchBytes: 4000,
		}}
	})
}

func TestSuiteAcceptsAStoreWithoutOrderOrAtomicity(t *testing.T) {
	storetest.Run(t, func(*testing.T) stores.Store {
		return unordered{limited{memory.New(), stores.Capabilities{MaxKey: 512, MaxValue: 1 << 20}}}
	})
}

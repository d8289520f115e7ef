package storetest

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

// failureRecorder stands in for a test, and notes a failure instead of reporting it.
type failureRecorder struct {
	testing.TB
	failed bool
}

func (r *failureRecorder) Errorf(string, ...any) { r.failed = true }

func (r *failureRecorder) Fatalf(string, ...any) {
	r.failed = true
	runtime.Goexit()
}

func caseFails(t *testing.T, name string, store stores.Store) bool {
	r := &failureRecorder{TB: t}
	var wg sync.WaitGroup
	for _, c := range cases {
		if c.name == name {
			wg.Go(func() { runCase(r, store, c.run) })
		}
	}
	wg.Wait()
	return r.failed
}

// badCommit hands its function a copy of each batch, and the way to commit one.
type badCommit struct {
	stores.Store
	commit func(b stores.Batch, commit func(stores.Batch) error) error
}

func (s badCommit) Commit(ctx context.Context, b *stores.Batch) error {
	own := stores.Batch{Checks: slices.Clone(b.Checks), Writes: slices.Clone(b.Writes), Appends: b.Appends}
	return s.commit(own, func(b stores.Batch) error { return s.Store.Commit(ctx, &b) })
}

func commitsBy(commit func(stores.Batch, func(stores.Batch) error) error) stores.Store {
	return badCommit{memory.New(), commit}
}

func altersWrites(alter func(*stores.Write)) stores.Store {
	return commitsBy(func(b stores.Batch, commit func(stores.Batch) error) error {
		for i := range b.Writes {
			alter(&b.Writes[i])
		}
		return commit(b)
	})
}

func ignoresRangeChecks(b stores.Batch, commit func(stores.Batch) error) error {
	b.Checks = slices.DeleteFunc(b.Checks, func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged })
	return commit(b)
}

func failsRangeChecks(b stores.Batch, commit func(stores.Batch) error) error {
	if i := slices.IndexFunc(b.Checks, func(c stores.Check) bool { return c.Kind == stores.RangeUnchanged }); i >= 0 {
		return &stores.CheckError{Index: i}
	}
	return commit(b)
}

func checksBackwards(b stores.Batch, commit func(stores.Batch) error) error {
	for i, c := range slices.Backward(b.Checks) {
		if commit(stores.Batch{Checks: when(c)}) != nil {
			return &stores.CheckError{Index: i}
		}
	}
	return commit(b)
}

func writesDespiteChecks(b stores.Batch, commit func(stores.Batch) error) error {
	err := commit(b)
	if err != nil {
		_ = commit(stores.Batch{Writes: b.Writes})
	}
	return err
}

func checksThenWrites(b stores.Batch, commit func(stores.Batch) error) error {
	if err := commit(stores.Batch{Checks: b.Checks}); err != nil {
		return err
	}
	time.Sleep(time.Millisecond)
	return commit(stores.Batch{Writes: b.Writes})
}

type capsScans struct{ stores.Store }

func (s capsScans) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	visits := 0
	return s.Store.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		more, err := visit(i, e)
		visits++
		return more && visits < 1000, err
	})
}

type dropsByPrefix struct{ stores.Store }

func (s dropsByPrefix) DropSpace(ctx context.Context, prefix string) error {
	spaces, err := s.Spaces(ctx)
	for _, space := range spaces {
		if err == nil && strings.HasPrefix(space, prefix) {
			err = s.Store.DropSpace(ctx, space)
		}
	}
	return err
}

type ignoresContext struct{ stores.Store }

func (s ignoresContext) Count(ctx context.Context, r stores.Range) (int, error) {
	return s.Store.Count(context.WithoutCancel(ctx), r)
}

type neverCloses struct{ stores.Store }

func (neverCloses) Close() error { return nil }

func TestSuiteCatchesBrokenStores(t *testing.T) {
	for name, broken := range map[string]stores.Store{
		"KeysAndValuesAreBinary":     altersWrites(func(w *stores.Write) { w.Delete = w.Delete || len(w.Value) == 0 }),
		"SpacesAreApart":             altersWrites(func(w *stores.Write) { w.Space = strings.ToLower(w.Space) }),
		"ExpiryIsStored":             altersWrites(func(w *stores.Write) { w.Expires -= w.Expires % 1000 }),
		"ExpiryPasses":               altersWrites(func(w *stores.Write) { w.Expires = 0 }),
		"RangeChecks":                commitsBy(ignoresRangeChecks),
		"RangeChecksIgnoreOtherKeys": commitsBy(failsRangeChecks),
		"RandomCallsMatchAMap":       commitsBy(ignoresRangeChecks),
		"FirstFailedCheckIsReported": commitsBy(checksBackwards),
		"BatchesAreAllOrNothing":     commitsBy(writesDespiteChecks),
		"NoUpdateIsLost":             commitsBy(checksThenWrites),
		"NoWriteSkew":                commitsBy(checksThenWrites),
		"NoPhantoms":                 commitsBy(checksThenWrites),
		"LargeReadsAreWhole":         capsScans{memory.New()},
		"DropSpaceRemovesOneSpace":   dropsByPrefix{memory.New()},
		"DoneContextIsRefused":       ignoresContext{memory.New()},
		"ClosedStoreRefusesCalls":    neverCloses{memory.New()},
		"CloseWaitsForCalls":         neverCloses{memory.New()},
	} {
		if caseFails(t, name, memory.New()) {
			t.Errorf("%s fails on a sound store", name)
		}
		if !caseFails(t, name, broken) {
			t.Errorf("%s passes on a broken store", name)
		}
	}
}

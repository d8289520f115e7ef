package cmdenv

import (
	"context"
	"io"
	"iter"
	"os"

	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

// WithProgress shows the progress of work, if standard error is a terminal.
func WithProgress(stage string, work func(*terminal.Progress) error) error {
	to := io.Discard
	if terminal.Is(os.Stderr) {
		to = os.Stderr
	}
	p := terminal.StartProgress(to, stage)
	defer p.Stop()
	return work(p)
}

// progressStore is a store that counts, as progress, the entries that are scanned.
type progressStore struct {
	stores.Store
	progress *terminal.Progress
}

func (s progressStore) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return scanWithProgress(ctx, s.Store, s.progress, ranges, visit)
}

// Snapshot passes the call on, which embedding a [stores.Store] does not.
func (s progressStore) Snapshot(ctx context.Context) (stores.Snapshot, error) {
	snapshot, err := stores.OpenSnapshot(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	return progressSnapshot{Snapshot: snapshot, progress: s.progress}, nil
}

// progressSnapshot is a snapshot of a progressStore.
type progressSnapshot struct {
	stores.Snapshot
	progress *terminal.Progress
}

func (s progressSnapshot) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	return scanWithProgress(ctx, s.Snapshot, s.progress, ranges, visit)
}

func scanWithProgress(
	ctx context.Context, r txn.Reader, p *terminal.Progress, ranges []stores.Range, visit func(int, stores.Entry) (bool, error),
) ([]stores.Scanned, error) {
	n := 0
	defer func() { p.Add("entries read:", n) }()
	return r.Scan(ctx, ranges, func(i int, e stores.Entry) (bool, error) {
		n++
		return visit(i, e)
	})
}

// WithScanProgress runs long work that goes over the store's entries, and shows how many it has read.
func (env *Env) WithScanProgress(ctx context.Context, opts stores.Options, work func(*core.DB, untyped.Catalog) error) error {
	return WithProgress("opening", func(p *terminal.Progress) error {
		return env.WithExisting(ctx, opts, func(store stores.Store) error {
			return env.UseCatalog(ctx, progressStore{Store: store, progress: p}, work)
		})
	})
}

var _ stores.IntegrityChecker = progressStore{}

// CheckIntegrity passes the call on, which embedding a [stores.Store] does not.
func (s progressStore) CheckIntegrity(ctx context.Context, spaces ...string) error {
	return stores.CheckIntegrity(ctx, s.Store, spaces...)
}

// FollowLog passes the call on, as Snapshot does.
func (s progressStore) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return stores.FollowLog(ctx, s.Store, start)
}

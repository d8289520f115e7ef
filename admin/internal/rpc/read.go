package rpc

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/engine/schemas"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// Each read copies at most a page and then returns. So the store never waits for the network.

var (
	errMigrated     = errs.New(errs.ErrSchema, "the program has run a migration during the command, and its store has no snapshots: run the command again")
	errTooManyItems = errs.New(errs.ErrTooLarge, "a request has more than %d keys or ranges", adminwire.MaxItems)
)

// reader is what a store and a snapshot have in common.
type reader interface {
	Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error
	Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error)
	Count(ctx context.Context, r stores.Range) (int, error)
	Spaces(ctx context.Context) ([]string, error)
}

func (s *server) open(ctx context.Context, request adminwire.OpenRequest) (adminwire.Opened, error) {
	opened := adminwire.Opened{Capabilities: s.db.Capabilities, Writes: s.writes}
	if !request.Snapshot {
		return opened, nil
	}
	id, err := s.snapshots.open(ctx, s.db.Driver)
	if errors.Is(err, stores.ErrNoSnapshots) {
		opened.Source = adminwire.Source{CheckMigrations: s.db.Capabilities.Owned, Migrations: schemas.MigrationCount()}
		return opened, nil
	}
	opened.Source.Snapshot = id
	return opened, err
}

func (s *server) renew(_ context.Context, source adminwire.Source) (adminwire.Nothing, error) {
	_, err := s.snapshots.use(source.Snapshot)
	return false, err
}

func (s *server) release(_ context.Context, source adminwire.Source) (adminwire.Nothing, error) {
	s.snapshots.release(source.Snapshot)
	return false, nil
}

// read calls fn with what a source names.
func (s *server) read(source adminwire.Source, fn func(reader) error) error {
	if source.Snapshot != "" {
		snapshot, err := s.snapshots.use(source.Snapshot)
		if err != nil {
			return err
		}
		return fn(snapshot)
	}
	err := fn(s.db.Driver)
	if source.CheckMigrations && source.Migrations != schemas.MigrationCount() {
		return errMigrated
	}
	return err
}

func (s *server) get(ctx context.Context, request adminwire.GetRequest) (found adminwire.Found, err error) {
	if len(request.Keys) > adminwire.MaxItems {
		return found, errTooManyItems
	}
	for i := range request.Keys {
		request.Keys[i].Fresh = true // a command must not push the program's records out of its cache
	}
	err = s.read(request.Source, func(r reader) error {
		return r.Get(ctx, request.Keys, func(i int, e stores.Entry) error {
			if len(found.Entries) >= adminwire.MaxPage {
				found.Omitted = append(found.Omitted, i)
				return nil
			}
			found.Entries = found.Entries.Append(e)
			found.Indexes = append(found.Indexes, i)
			if request.Keys[i].Stamp {
				found.Stamps = append(found.Stamps, e.Stamp)
			}
			return nil
		})
	})
	return found, err
}

func (s *server) scan(ctx context.Context, request adminwire.ScanRequest) ([]adminwire.Page, error) {
	if len(request.Ranges) > adminwire.MaxItems {
		return nil, errTooManyItems
	}
	pages := make([]adminwire.Page, len(request.Ranges))
	room := min(request.Bytes, adminwire.MaxPage)
	add := func(i int, e stores.Entry) (more bool) {
		if i >= len(pages) {
			return false
		}
		before := len(pages[i].Entries)
		pages[i].Entries = pages[i].Entries.Append(e)
		room -= len(pages[i].Entries) - before
		if room <= 0 {
			pages = pages[:i+1] // the client asks for the other ranges again
		}
		return room > 0
	}
	err := s.read(request.Source, func(r reader) error {
		scanned, err := r.Scan(ctx, request.Ranges, func(i int, e stores.Entry) (bool, error) { return add(i, e), nil })
		if err != nil {
			return err
		}
		for i := range pages {
			pages[i].Scanned = scanned[i]
		}
		return nil
	})
	return pages, err
}

func (s *server) count(ctx context.Context, request adminwire.CountRequest) (n int, err error) {
	err = s.read(request.Source, func(r reader) (err error) {
		n, err = r.Count(ctx, request.Range)
		return err
	})
	return n, err
}

func (s *server) spaces(ctx context.Context, source adminwire.Source) (spaces []string, err error) {
	err = s.read(source, func(r reader) (err error) {
		spaces, err = r.Spaces(ctx)
		return err
	})
	return spaces, err
}

// check commits a transaction that has only read, as a command does on a store without snapshots.
func (s *server) check(ctx context.Context, checks []stores.Check) (int, error) {
	err := s.db.Driver.Commit(ctx, &stores.Batch{Checks: checks})
	if failed, ok := errors.AsType[*stores.CheckError](err); ok {
		return failed.Index, nil
	}
	return -1, err
}

func (s *server) integrity(ctx context.Context, spaces []string) (adminwire.Nothing, error) {
	return false, stores.CheckIntegrity(ctx, s.db.Driver, spaces...)
}

func (s *server) follow(ctx context.Context, start stores.LogStart, a *answer[stores.LogEntry]) error {
	if err := a.send(adminwire.Frame[stores.LogEntry]{}); err != nil { // which makes the request a stream
		return err
	}
	for entry, err := range stores.FollowLog(ctx, s.db.Driver, start) {
		if err != nil {
			return err
		}
		if err := a.send(adminwire.Frame[stores.LogEntry]{Result: entry, HasResult: true}); err != nil {
			return err
		}
	}
	return nil
}

// Package levelstore is a kvmap driver for LevelDB, with the URL leveldb:DIR. It is an
// example of a driver in a module of its own, built from the packages of stores/kit.
//
// LevelDB gives it ordered keys, snapshots and atomic batches. The kit adds checks,
// expiry, logs, paged scans and merged gets.
package levelstore

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/syndtr/goleveldb/leveldb"
	lerrors "github.com/syndtr/goleveldb/leveldb/errors"
	"github.com/syndtr/goleveldb/leveldb/opt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/logs"
	"github.com/kvmap/kvmap/stores/kit/merge"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func init() { stores.Register("leveldb", open) }

// store is a [stores.Store], but for the refusals that [remote.Guard] adds.
type store struct {
	db        *leveldb.DB
	getter    *merge.Getter
	followers logs.Hub

	writer sync.Mutex // held from a commit's checks until its writes are on the disk
	failed error      // the error of a write, after which no more are taken

	stopSweeper context.CancelFunc
	sweeper     sync.WaitGroup
}

func open(_ context.Context, url string, opts stores.Options) (stores.Store, error) {
	s, err := openDirectory(strings.TrimPrefix(url, "leveldb:"), opts.ReadOnly)
	if err != nil {
		return nil, err
	}
	return remote.Guard(s, opts), nil
}

func openDirectory(dir string, readOnly bool) (*store, error) {
	if dir == "" {
		return nil, stores.Errorf(stores.ErrInvalid, "the URL names no directory: write leveldb:DIR")
	}
	db, err := leveldb.OpenFile(dir, &opt.Options{ReadOnly: readOnly})
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, explain(err))
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &store{db: db, stopSweeper: cancel}
	s.getter = merge.New(s.fetch)
	if !readOnly {
		s.sweeper.Go(func() { s.sweepPeriodically(ctx) })
	}
	return s, nil
}

func (s *store) Capabilities() stores.Capabilities {
	return stores.Capabilities{
		Ordered: true, Atomic: true, Owned: true, // LevelDB locks its directory
		Logs:   true,
		MaxKey: 32_000, MaxValue: 16 << 20, MaxBatchBytes: 64 << 20,
	}
}

// FollowLog is optional. Without it, followers would poll.
func (s *store) FollowLog(ctx context.Context, start stores.LogStart) iter.Seq2[stores.LogEntry, error] {
	return s.followers.Follow(ctx, s, start)
}

func (s *store) Close() error {
	s.followers.Close()
	s.stopSweeper()
	s.sweeper.Wait()
	s.getter.Wait()
	return s.db.Close()
}

// explain gives LevelDB's reports of damage the kind that the contract names.
func explain(err error) error {
	if lerrors.IsCorrupted(err) {
		return stores.Errorf(stores.ErrCorrupt, "the LevelDB store is damaged (%w): restore it from a backup", err)
	}
	return err
}

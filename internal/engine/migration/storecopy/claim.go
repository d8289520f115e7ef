package storecopy

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/migration/spaces"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

const (
	claimRenewal = 200 * time.Millisecond
	// claimTimeout is how long a claim must stay unchanged for its process to count as dead.
	claimTimeout = 2 * time.Second
)

var (
	claimKey = catalog.Key("unfinished")

	errClaimed   = errs.New(errs.ErrConflict, "another restore is running in the store: wait for it to end, or stop it")
	errClaimLost = errs.New(errs.ErrConflict, "this restore has stalled, and another command has taken the store over: see status")
)

// claim keeps other restores and migrations out of a store. It is the one entry of
// [spaces.Restore], whose value is its owner and a count of renewals. A lock of package
// lock would not do, since those are records that a restore may have to replace.
type claim struct {
	db    *core.DB
	owner string
	// stopRenewing returns once the last renewal has ended. It may be called more than once.
	stopRenewing func()
}

// takeClaim takes over from a restore that has died, and refuses if one is alive. The
// caller must call stopRenewing.
func takeClaim(ctx context.Context, db *core.DB) (*claim, error) {
	seen, err := readClaim(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	isShared := !db.Capabilities.Owned
	if seen != "" && isShared {
		if err := txn.Sleep(ctx, claimTimeout); err != nil {
			return nil, err
		}
	}
	c := &claim{db: db, owner: rand.Text(), stopRenewing: func() {}}
	err = c.write(ctx, 0, func(current string) error {
		if current != seen {
			return errClaimed
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if isShared {
		c.startRenewing(ctx)
	}
	return c, nil
}

func (c *claim) startRenewing(ctx context.Context) {
	running, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for renewals := 1; txn.Sleep(running, claimRenewal) == nil; renewals++ {
			// A renewal that stop had cancelled could still commit, after the claim is dropped.
			_ = c.write(ctx, renewals, c.requireOwn) // check reports a claim that is lost
		}
	})
	c.stopRenewing = func() {
		stop()
		renewer.Wait()
	}
}

// write stores the claim, unless allow refuses the present value.
func (c *claim) write(ctx context.Context, renewals int, allow func(current string) error) error {
	return c.db.Run(ctx, func(tx *core.Tx) error {
		current, err := readClaim(ctx, tx.Tx)
		if err != nil {
			return err
		}
		if err := allow(current); err != nil {
			return err
		}
		tx.Put(spaces.Restore, claimKey, []byte(c.owner+" "+strconv.Itoa(renewals)), 0)
		return nil
	})
}

func (c *claim) requireOwn(current string) error {
	if !strings.HasPrefix(current, c.owner) {
		return errClaimLost
	}
	return nil
}

// check comes before each change to the store, so that a restore which was taken for dead
// stops. A copy has a nil claim, which passes.
func (c *claim) check(ctx context.Context) error {
	if c == nil {
		return nil
	}
	current, err := readClaim(ctx, c.db.Store)
	if err != nil {
		return err
	}
	return c.requireOwn(current)
}

// drop marks the restore as over.
func (c *claim) drop(ctx context.Context) error {
	c.stopRenewing()
	if err := c.check(ctx); err != nil {
		return err
	}
	return c.db.Store.DropSpace(ctx, spaces.Restore)
}

// readClaim returns "" if there is none.
func readClaim(ctx context.Context, r txn.Reader) (string, error) {
	var value string
	key := []stores.Key{{Space: spaces.Restore, Bytes: claimKey, Fresh: true}}
	err := r.Get(ctx, key, func(_ int, e stores.Entry) error {
		value = string(e.Value)
		return nil
	})
	return value, err
}

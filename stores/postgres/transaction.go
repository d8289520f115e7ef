package postgres

import (
	"context"
	"errors"

	"github.com/kvmap/kvmap/stores"
)

// transaction is the commits that go in one request. Each sees the writes of those before it. There
// are several only if they append to a log.
type transaction []*commit

func (e *engine) Commit(ctx context.Context, b *stores.Batch) error { return e.commits.Commit(ctx, b) }

// apply sends the locks, the checks and the writes as one transaction, in one round trip. A check
// that fails sets a flag on the server that turns its commit's writes into no-ops.
func (e *engine) apply(ctx context.Context, batches []*stores.Batch, refused []error) error {
	t := make(transaction, len(batches))
	var parts []*spaceBatch
	locks := lockSet{}
	for i, b := range batches {
		t[i] = newCommit(b)
		parts = append(parts, t[i].parts...)
		if len(b.Writes) > 0 {
			e.addLocks(locks, t[i].parts)
		}
	}
	err := e.sendTransaction(ctx, t, parts, locks)
	if len(batches[0].Appends) > 0 && hasDamagedLogEnd(err) {
		return stores.Errorf(stores.ErrCorrupt, "the entry that marks the end of a log is damaged: %w", err)
	}
	if err != nil {
		return err
	}
	for i, c := range t {
		if c.firstFailed < len(c.Checks) {
			refused[i] = &stores.CheckError{Index: c.firstFailed}
			continue
		}
		e.followers.WakeAppended(c.Appends)
	}
	return nil
}

func (e *engine) sendTransaction(ctx context.Context, t transaction, parts []*spaceBatch, locks lockSet) error {
	// A table can be dropped between its creation and the commit.
	for range maxAttempts {
		if err := e.createTables(ctx, parts); err != nil {
			return err
		}
		hasTables := false
		err := e.send(ctx, func(r *request) {
			hasTables = r.findTables(parts)
			if hasTables {
				t.queue(r, locks)
			}
		})
		if err != nil || hasTables {
			return err
		}
	}
	return errors.New("postgres: a table of the commit keeps being dropped: stop the program that drops its space, and try again")
}

// findTables sets each part's table. It reports false if one that needs a table has none.
func (r *request) findTables(parts []*spaceBatch) bool {
	for _, p := range parts {
		p.table = r.table(p.space)
		if p.table == nil && p.needsTable() {
			return false
		}
	}
	return true
}

const (
	// beginCommitsSQL keeps the flag of blockWritesSQL as it is before the first of several commits.
	beginCommitsSQL = `SELECT set_config('kvmap.all_refused', current_setting('kvmap.refused'), true), set_config('kvmap.refusals', '', true)`
	// endCommitSQL adds that flag's y or n to kvmap.refusals, and puts the flag back for the next commit.
	endCommitSQL = `SELECT set_config('kvmap.refused', current_setting('kvmap.all_refused'), true)
		WHERE set_config('kvmap.refusals', current_setting('kvmap.refusals') || left(current_setting('kvmap.refused'), 1), true) <> ''`
)

func (t transaction) queue(r *request, locks lockSet) {
	r.isCommit = len(t[0].Writes) > 0
	var logs []string
	r.queueTransaction(locks, func() {
		r.confirmMissingTables()
		t.queueCommits(r)
		logs = t.queueAppends(r)
	})
	r.queueNotifications(logs)
}

func (t transaction) queueCommits(r *request) {
	if len(t) == 1 {
		t[0].queue(r)
		return
	}
	r.queueExec(beginCommitsSQL)
	for _, c := range t {
		c.queue(r)
		r.queueExec(endCommitSQL)
	}
}

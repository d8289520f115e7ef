package engine

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

const journalSpace = "$journal"

var journalKey, journalSealer = catalog.Key("step"), record.NewSealer(journalSpace)

// journal is how far the step under way has come. Every commit of a migration
// rewrites it, so a process that has lost its lock can commit nothing more.
type journal struct {
	Owner string `json:"owner"`
	// New says that the store had no records before the steps that are being applied.
	New  bool   `json:"new,omitempty"`
	Step string `json:"step,omitempty"`
	// Done describes the step's finished operations, in order.
	Done []string `json:"done,omitempty"`
	// Idle counts those at the end of Done that found nothing to change.
	Idle int      `json:"idle,omitempty"`
	Job  *rebuild `json:"job,omitempty"`
}

// finish notes an operation that has changed the store.
func (j *journal) finish(op string) {
	j.Done = append(j.Done, op)
	j.Idle = 0
}

// standsFor reports whether an entry of Done is op. An entry that lacks a Once's name,
// or a Transform's digest of types, is known by its place alone.
func standsFor(done, op string) bool {
	return done == op || done == "once" && strings.HasPrefix(op, "once ") || strings.HasPrefix(op, done+", types ")
}

func readJournal(ctx context.Context, r txn.Reader) (j journal, err error) {
	err = r.Get(ctx, []stores.Key{{Space: journalSpace, Bytes: journalKey, Fresh: true}}, func(_ int, e stores.Entry) error {
		rec, err := journalSealer.Open(e.Key, e.Value)
		if err == nil {
			err = json.Unmarshal(rec.Payload, &j)
		}
		if err != nil {
			return errs.New(errs.ErrCorrupt, "in the journal of migrations, %w", err)
		}
		return nil
	})
	return j, err
}

func (j *journal) write(tx *txn.Tx) error {
	payload, err := json.Marshal(j)
	tx.Put(journalSpace, journalKey, journalSealer.Append(nil, journalKey, record.Record{Codec: record.JSON, Payload: payload}), 0)
	return err
}

// UnfinishedStep names the step that has made some of its changes, if any has.
func (db *DB) UnfinishedStep(ctx context.Context) (string, error) {
	j, err := readJournal(ctx, db.store)
	if j.Job == nil && len(j.Done) == j.Idle {
		return "", err
	}
	return j.Step, err
}

// Unsettled reports whether a migration, alive or not, has left work for Recover.
func (db *DB) Unsettled(ctx context.Context) (bool, error) {
	j, err := readJournal(ctx, db.store)
	return j.Job != nil || j.New, err
}

// markUsed notes that records have come from another store, so that the steps still
// to apply no longer pass over the names that this one lacks.
func (db *DB) markUsed(ctx context.Context) error {
	return db.runner.Run(ctx, func(tx *txn.Tx) error {
		j, err := readJournal(ctx, tx)
		if err != nil || !j.New {
			return err
		}
		j.New = false
		return j.write(tx)
	})
}

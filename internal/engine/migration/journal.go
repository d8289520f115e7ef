package migration

import (
	"context"
	"encoding/json"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/record"
	"github.com/kvmap/kvmap/internal/txn"
	"github.com/kvmap/kvmap/stores"
)

const journalSpace = "$journal"

var (
	journalKey    = catalog.Key("step")
	journalSealer = record.NewSealer(journalSpace)
)

// journal is how far the step under way has come. Every commit of a migration
// rewrites it, so a process that has lost its lock can commit nothing more.
type journal struct {
	// Owner is random text that names the one Migrator which may commit.
	Owner string `json:"owner"`
	// NewStore says that the store had no records before the steps that are being applied.
	NewStore bool   `json:"new,omitempty"`
	Step     string `json:"step,omitempty"`
	// Done describes the step's finished helpers, in order.
	Done []string `json:"done,omitempty"`
	// NoOps counts those at the end of Done that found nothing to change.
	NoOps int `json:"idle,omitempty"`
	// Job is the helper under way, or nil.
	Job *job `json:"job,omitempty"`
}

// noteDone adds a helper that has changed the store.
func (j *journal) noteDone(helper string) {
	j.Done = append(j.Done, helper)
	j.NoOps = 0
}

// noteNoOp adds a helper that found nothing to change.
func (j *journal) noteNoOp(helper string) {
	j.Done = append(j.Done, helper)
	j.NoOps++
}

// readJournal returns the zero journal for a store that has none.
func readJournal(ctx context.Context, r txn.Reader) (journal, error) {
	var j journal
	key := []stores.Key{{Space: journalSpace, Bytes: journalKey, Fresh: true}}
	err := r.Get(ctx, key, func(_ int, e stores.Entry) error {
		if err := j.decode(e); err != nil {
			return errs.New(errs.ErrCorrupt, "in the journal of migrations, %w", err)
		}
		return nil
	})
	if err != nil {
		return journal{}, err
	}
	return j, nil
}

func (j *journal) decode(e stores.Entry) error {
	rec, err := journalSealer.Open(e.Key, e.Value)
	if err != nil {
		return err
	}
	return json.Unmarshal(rec.Payload, j)
}

func (j *journal) write(tx *core.Tx) error {
	payload, err := json.Marshal(j)
	if err != nil {
		return err
	}
	rec := record.Record{Codec: record.JSON, Payload: payload}
	tx.Put(journalSpace, journalKey, journalSealer.Append(nil, journalKey, rec), 0)
	return nil
}

// UnfinishedStep names the step that has made some of its changes, or returns "".
func UnfinishedStep(ctx context.Context, db *core.DB) (string, error) {
	j, err := readJournal(ctx, db.Store)
	if err != nil {
		return "", err
	}
	if !j.isUnfinished() {
		return "", nil
	}
	return j.Step, nil
}

// StepProgress is how far an unfinished step has come.
type StepProgress struct {
	// Name is empty for a conversion by Register, which belongs to no step.
	Name string `json:"name"`
	// Done describes the finished helpers, in order.
	Done []string `json:"done,omitempty"`
	// Helper is the one under way, if any, with its phase and the records that it has converted.
	Helper    string `json:"helper,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Converted int    `json:"converted,omitempty"`
}

// ReadProgress returns nil unless a step or a conversion has made some of its changes.
func ReadProgress(ctx context.Context, db *core.DB) (*StepProgress, error) {
	j, err := readJournal(ctx, db.Store)
	if err != nil || !j.isUnfinished() {
		return nil, err
	}
	progress := &StepProgress{Name: j.Step, Done: j.Done}
	if j.Job != nil {
		progress.Helper = j.Job.Helper
		progress.Phase = j.Job.Phase
		progress.Converted = j.Job.RecordsConverted
	}
	return progress, nil
}

func (j *journal) isUnfinished() bool { return j.Job != nil || len(j.Done) > j.NoOps }

// RequireNoUnfinishedStep returns ErrSchema for a store in which a step is half done,
// since no history describes its records. The role is what the error calls that store.
func RequireNoUnfinishedStep(ctx context.Context, db *core.DB, role string) error {
	step, err := UnfinishedStep(ctx, db)
	if err != nil || step == "" {
		return err
	}
	return errs.New(errs.ErrSchema, "the step %q of a migration is half done in the %s: finish it first", step, role)
}

// NeedsRecovery reports whether a migration, alive or not, has left work for [Migrator.Recover].
func NeedsRecovery(ctx context.Context, db *core.DB) (bool, error) {
	j, err := readJournal(ctx, db.Store)
	if err != nil {
		return false, err
	}
	return j.Job != nil || j.NewStore, nil
}

// MarkUsed notes that records have come from another store, so that the steps still
// to apply no longer skip the names that this one lacks.
func MarkUsed(ctx context.Context, db *core.DB) error {
	return db.Run(ctx, func(tx *core.Tx) error {
		j, err := readJournal(ctx, tx.Tx)
		if err != nil || !j.NewStore {
			return err
		}
		j.NewStore = false
		return j.write(tx)
	})
}

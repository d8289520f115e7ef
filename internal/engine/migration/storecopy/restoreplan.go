package storecopy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/lock"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// RestorePlan is what a restore will do.
type RestorePlan struct {
	Entities []RestoredEntity `json:"entities"`
	// Destructive says that the destination has entities.
	Destructive bool `json:"destructive"`

	// transfers has the history last.
	transfers []*transfer
	// hasOpenRecords says that the destination has records which no unfinished copy has given up.
	hasOpenRecords bool
	// keepsLocks says that the destination's locks stay, and tokens has theirs by name.
	keepsLocks bool
	tokens     map[string]int64
}

// RestoredEntity has an entity's counts of records. Each is nil where that store lacks the entity.
type RestoredEntity struct {
	Name   string `json:"name"`
	Store  *int   `json:"store"`
	Backup *int   `json:"backup"`
}

// Plan returns what Run would do, or why it would refuse. It changes nothing.
func (r Restore) Plan(ctx context.Context) (*RestorePlan, error) {
	if err := stores.CheckIntegrity(ctx, r.To.Driver); err != nil {
		return nil, err
	}
	sources, err := catalog.All(ctx, r.From.Store)
	if err != nil {
		return nil, err
	}
	present, err := catalog.All(ctx, r.To.Store)
	if err != nil {
		return nil, err
	}
	if r.To.Sharded() { // which could not finish the step
		if err := migration.RequireNoUnfinishedStep(ctx, r.From, "backup"); err != nil {
			return nil, err
		}
	}
	plan := &RestorePlan{Entities: []RestoredEntity{}}
	if err := r.planLocks(ctx, plan); err != nil {
		return nil, err
	}
	for _, t := range pairEntries(sources, present) {
		if t.name() == entity.Locks && plan.keepsLocks {
			continue
		}
		if err := errors.Join(t.source.Readable(), r.checkSupported(ctx, t.source, sources)); err != nil {
			return nil, err
		}
		if err := r.addToPlan(ctx, plan, t); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// pairEntries returns a transfer for each name that either store has, and last one for the history.
func pairEntries(sources, present []*catalog.Entity) []*transfer {
	byName := map[string]*transfer{}
	transferOf := func(name string) *transfer {
		if byName[name] == nil {
			byName[name] = &transfer{source: &catalog.Entity{Name: name}, before: &catalog.Entity{Name: name}, entryOnly: true}
		}
		return byName[name]
	}
	for _, e := range sources {
		t := transferOf(e.Name)
		t.source = e
		t.entryOnly = e.Type == nil
	}
	for _, e := range present {
		transferOf(e.Name).before = e
	}
	history := transferOf(entity.History)
	delete(byName, entity.History)
	var transfers []*transfer
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		transfers = append(transfers, byName[name])
	}
	return append(transfers, history)
}

func (r Restore) addToPlan(ctx context.Context, plan *RestorePlan, t *transfer) error {
	plan.transfers = append(plan.transfers, t)
	inStore, err := countRecords(ctx, r.To, t.before)
	if err != nil {
		return err
	}
	inBackup, err := countRecords(ctx, r.From, t.source)
	if err != nil {
		return err
	}
	if inStore != nil || inBackup != nil {
		plan.Entities = append(plan.Entities, RestoredEntity{Name: t.name(), Store: inStore, Backup: inBackup})
	}
	if inStore != nil {
		plan.Destructive = true
		plan.hasOpenRecords = plan.hasOpenRecords || *inStore > 0 && t.before.State != catalog.Copying
	}
	return nil
}

// countRecords returns nil for an entry without a type.
func countRecords(ctx context.Context, db *core.DB, e *catalog.Entity) (*int, error) {
	if e.Type == nil {
		return nil, nil
	}
	n, err := db.Store.Count(ctx, stores.Range{Space: e.Name})
	return &n, errs.InRecord(e.Name, nil, err)
}

// planLocks lets the destination keep any locks that it has, since their holders may be
// alive, and a fencing token must never fall. It refuses to restore under a live migration.
func (r Restore) planLocks(ctx context.Context, plan *RestorePlan) error {
	locks, err := lock.List(ctx, r.To)
	if errors.Is(err, errs.ErrCorrupt) { // the source's are better than none
		return nil
	}
	if err != nil {
		return err
	}
	plan.keepsLocks = len(locks) > 0
	plan.tokens = map[string]int64{}
	for _, l := range locks {
		plan.tokens[l.Name] = l.Token
		if l.Name == entity.History && l.SeemsAlive(time.Now()) && !r.To.Capabilities.Owned {
			return errs.New(errs.ErrConflict, "a migration is running in the store: stop its program, and wait for its lease of %v", l.Lease)
		}
	}
	return nil
}

// keepTokens raises the tokens of the locks that stay to those of the source.
func (r Restore) keepTokens(ctx context.Context, plan *RestorePlan) error {
	if !plan.keepsLocks {
		return nil
	}
	incoming, err := lock.List(ctx, r.From)
	if err != nil {
		return err
	}
	locks, err := lock.Open(ctx, engine.New(r.To.Driver), lock.Defaults())
	if err != nil {
		return err
	}
	for _, l := range incoming {
		if l.Token <= plan.tokens[l.Name] {
			continue
		}
		if err := locks.RaiseToken(ctx, l.Name, l.Token); err != nil {
			return err
		}
	}
	return nil
}

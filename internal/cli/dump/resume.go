package dump

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
)

// ErrUnfinished says that an interrupted import stands in the way of this one.
var ErrUnfinished = errors.New("an import is unfinished")

func errUnfinishedf(format string, args ...any) error {
	return errs.New(errors.Join(errs.ErrConflict, ErrUnfinished), format, args...)
}

// A live import saves its state every heartbeatInterval. One that has not done so
// for silenceLimit counts as interrupted.
const (
	heartbeatInterval = time.Second
	silenceLimit      = 5 * time.Second
)

// earlierRun returns the interrupted import of this input, or nil. One of other
// input into the same entities is an error, since the two may share rows.
func (im *importer) earlierRun(ctx context.Context, digest string) (*untyped.ImportState, error) {
	var obstacle error
	for _, s := range im.unfinished {
		if !slices.ContainsFunc(s.Names(), func(name string) bool { return im.targets[name] != nil }) {
			continue
		}
		alive, err := im.alive(ctx, s)
		if err != nil {
			return nil, err
		}
		switch {
		case alive && s.Digest == digest:
			return nil, errs.New(errs.ErrConflict, "another process is importing the same input")
		case s.Digest == digest:
			return s, im.checkResumable(s)
		case !alive:
			obstacle = errUnfinishedf("%v, and its input or flags were not these: run it again first", s)
		default:
			if err := im.requireNotCreating(s); err != nil {
				return nil, err
			}
		}
	}
	return nil, obstacle
}

// requireNotCreating returns ErrEntityExists if this import was to create an entity that a live one has.
func (im *importer) requireNotCreating(live *untyped.ImportState) error {
	for _, name := range live.Names() {
		if t := im.targets[name]; t != nil && t.created {
			return errs.InRecord(name, nil, errs.New(errs.ErrExists, "%w", ErrEntityExists))
		}
	}
	return nil
}

// onlyWriter reports whether nothing else can write to the store during the import.
func (im *importer) onlyWriter() bool { return im.db.Capabilities.Owned && !im.InProgram }

// alive reports whether an import's process still saves its state. That takes up to
// silenceLimit. Beside the only writer, none does.
func (im *importer) alive(ctx context.Context, s *untyped.ImportState) (bool, error) {
	const pause = heartbeatInterval / 4
	if im.onlyWriter() {
		return false, nil
	}
	for range silenceLimit / pause {
		now, err := untyped.Imports(ctx, im.db)
		if err != nil {
			return false, err
		}
		unchanged := func(other *untyped.ImportState) bool { return other.Owner == s.Owner && other.Saves == s.Saves }
		if !slices.ContainsFunc(now, unchanged) {
			return true, nil
		}
		time.Sleep(pause)
	}
	return false, nil
}

// checkResumable returns why an interrupted run's place in the input cannot be trusted.
func (im *importer) checkResumable(s *untyped.ImportState) error {
	for name, t := range im.targets {
		part := s.Entities[name]
		if part == nil && t.rows == 0 {
			continue
		}
		if part == nil || t.draft || part.Epoch != t.Epoch || part.Rows != t.rows || part.Keyless != t.tally.Keyless {
			return errUnfinishedf("%v, and cannot go on, since %s has been migrated, copied over or declared anew", s, name)
		}
	}
	return nil
}

// begin reserves the auto keys and notes them in the store, before any is used.
// With an earlier run, it takes that one's keys and state over.
func (im *importer) begin(ctx context.Context, digest string, earlier *untyped.ImportState) (err error) {
	state := &untyped.ImportState{Digest: digest, Source: im.Source, Entities: map[string]*untyped.ImportPart{}}
	if earlier != nil {
		state = earlier
	}
	for name, t := range im.targets {
		if part := state.Entities[name]; part != nil {
			t.keys = part.Keys
			continue
		}
		t.keys, err = t.ReserveKeys(ctx, t.tally)
		if err != nil {
			return err
		}
		if t.rows > 0 {
			state.Entities[name] = &untyped.ImportPart{Rows: t.rows, Keyless: t.tally.Keyless, Keys: t.keys, Epoch: t.Epoch}
		}
	}
	if len(state.Entities) == 0 {
		return nil
	}
	im.Replace = im.Replace || state.Replace
	state.Replace = im.Replace
	state.TakingBack = false
	previousOwner := state.Owner
	state.Owner = rand.Text()
	if err := untyped.SaveImport(context.WithoutCancel(ctx), im.db, state, previousOwner); err != nil {
		return err
	}
	im.state = state
	im.saved = time.Now()
	im.resumed = earlier != nil
	for _, t := range im.targets {
		t.declared = t.declared || im.resumed
	}
	return nil
}

func (im *importer) save(ctx context.Context) error {
	im.saved = time.Now()
	return untyped.SaveImport(context.WithoutCancel(ctx), im.db, im.state, im.state.Owner)
}

// heartbeat saves the state if that is due, to show that the import is alive.
func (im *importer) heartbeat(ctx context.Context) error {
	if time.Since(im.saved) < heartbeatInterval {
		return nil
	}
	return im.save(ctx)
}

// forget deletes the import's state from the store, if it is there.
func (im *importer) forget(ctx context.Context) error {
	if im.state == nil {
		return nil
	}
	return untyped.ForgetImport(ctx, im.db, im.state)
}

// Package status reports what is going on in a store: its migration steps, unfinished work,
// locks and encryption keys.
package status

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/lock"
	"github.com/kvmap/kvmap/internal/engine/migration"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

// Status is the state of a store. None of its lists is nil.
type Status struct {
	Steps []Step `json:"steps"`
	// HalfDone is nil unless a step has made some of its changes.
	HalfDone   *migration.StepProgress `json:"halfDone"`
	Unfinished []Work                  `json:"unfinished"`
	Locks      []Lock                  `json:"locks"`
	Encryption []Encryption            `json:"encryption"`
}

// Step is an applied step of a migration.
type Step struct {
	Number int       `json:"number"`
	Name   string    `json:"name"`
	At     time.Time `json:"at"`
}

// Lock is a lock that is held.
type Lock struct {
	Name string `json:"name"`
	// Holder is random text of one acquisition.
	Holder       string    `json:"holder"`
	Token        int64     `json:"token"`
	LeaseSeconds float64   `json:"leaseSeconds"`
	Renewed      time.Time `json:"renewed"`
	// Expired says that, by the time of day, the holder has not renewed it within its lease.
	Expired bool `json:"expired"`

	// version is that of the lock's record, and rises with each write.
	version int64
}

// Release returns the change that frees the lock. It is ErrConflict if the lock has been
// renewed or taken over since it was read.
func (l Lock) Release() edit.Request {
	fields := []string{`Holder=""`, "Version=" + strconv.FormatInt(l.version, 10)}
	return edit.Request{Op: edit.Set, Entity: entity.Locks, Keys: []string{l.Name}, Fields: fields}
}

// Encryption names the keys of an encrypted entity.
type Encryption struct {
	Entity string      `json:"entity"`
	Write  crypt.KeyID `json:"write"`
	// Needed has every key that a record may be under. There are several until a rekey has finished.
	Needed  []crypt.KeyID `json:"needed"`
	Retired []crypt.KeyID `json:"retired,omitempty"`
}

// Read returns the status of a store. It needs no encryption keys, and writes nothing.
func Read(ctx context.Context, db *core.DB) (*Status, error) {
	steps, err := untyped.DecodeAll[Step](ctx, db, entity.History)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(steps, func(a, b Step) int { return a.Number - b.Number })
	s := &Status{Steps: append([]Step{}, steps...)}
	s.HalfDone, err = migration.ReadProgress(ctx, db)
	if err != nil {
		return nil, err
	}
	unfinished, err := Unfinished(ctx, db)
	if err != nil {
		return nil, err
	}
	s.Unfinished = append([]Work{}, unfinished...)
	s.Locks, err = HeldLocks(ctx, db)
	if err != nil {
		return nil, err
	}
	s.Encryption, err = encryptedEntities(ctx, db)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// HeldLocks returns the locks that have a holder, alive or not.
func HeldLocks(ctx context.Context, db *core.DB) ([]Lock, error) {
	all, err := lock.List(ctx, db)
	if err != nil {
		return nil, err
	}
	held := []Lock{}
	for _, l := range all {
		if l.Holder == "" {
			continue
		}
		held = append(held, Lock{
			Name: l.Name, Holder: l.Holder, Token: l.Token, LeaseSeconds: l.Lease.Seconds(),
			Renewed: l.Renewed, Expired: !l.SeemsAlive(time.Now()), version: l.Version,
		})
	}
	return held, nil
}

func encryptedEntities(ctx context.Context, db *core.DB) ([]Encryption, error) {
	entities, err := catalog.All(ctx, db.Store)
	if err != nil {
		return nil, err
	}
	all := []Encryption{}
	for _, e := range entities {
		if e.Crypt == nil {
			continue
		}
		keys := Encryption{Entity: e.Name, Write: e.Crypt.Write, Retired: e.Crypt.Retired}
		for _, key := range e.Crypt.Keys {
			keys.Needed = append(keys.Needed, key.ID)
		}
		all = append(all, keys)
	}
	slices.SortFunc(all, func(a, b Encryption) int { return strings.Compare(a.Entity, b.Entity) })
	return all, nil
}

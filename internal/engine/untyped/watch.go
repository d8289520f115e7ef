package untyped

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/entity"
	"github.com/kvmap/kvmap/internal/engine/watch"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/stores"
)

// LoggedChange is a change to one record. Key is in msgpack, and Old and New are documents or nil.
// Both are nil if a damaged record was deleted.
type LoggedChange struct {
	Key, Old, New []byte
	Cursor        string
	// Type is that of the documents, and has the fields that were added since [Load].
	Type *shape.Type
}

// Op names the change: insert, update or delete.
func (c LoggedChange) Op() string {
	switch {
	case c.New == nil:
		return "delete"
	case c.Old == nil:
		return "insert"
	}
	return "update"
}

// Position is [watch.Position].
func (e *Entity) Position(ctx context.Context) (string, error) { return watch.Position(ctx, e.handle) }

// Watch visits the changes after a cursor, as [watch.Follow] finds them. It always returns an error.
func (e *Entity) Watch(ctx context.Context, cursor string, visit func(LoggedChange) error) error {
	return watch.Follow(ctx, e.handle, cursor, func(s *entity.Schema, changes []watch.Change) error {
		s = withPlugins(ctx, e.db, s)
		for _, logged := range changes {
			change, err := openChange(s, logged)
			if err != nil {
				return err
			}
			if err := visit(change); err != nil {
				return err
			}
		}
		return nil
	})
}

func openChange(s *entity.Schema, logged watch.Change) (_ LoggedChange, err error) {
	open := func(sealed []byte) ([]byte, error) {
		if sealed == nil {
			return nil, nil
		}
		opener := entity.Opener{Schema: s}
		return opener.OpenDoc(stores.Entry{Key: logged.Key, Value: sealed})
	}
	change := LoggedChange{Cursor: logged.Cursor, Type: s.Type}
	if change.Key, _, err = doc.FromTuple(nil, s.KeyField.Type, logged.Key); err != nil {
		return LoggedChange{}, s.FailInKey(logged.Key, err)
	}
	if change.Old, err = open(logged.Old); err != nil {
		return LoggedChange{}, err
	}
	change.New, err = open(logged.New)
	return change, err
}

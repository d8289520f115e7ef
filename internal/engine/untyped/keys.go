package untyped

import (
	"context"

	"github.com/kvmap/kvmap/internal/engine/autokey"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
)

// Tally is what must be known of some documents before the first is written.
type Tally struct {
	// Highest is the highest explicit key that the counter of auto keys must pass.
	Highest uint64
	// Keyless is how many of the documents need an auto key.
	Keyless uint64

	documents uint64
}

// usualKeySize is room for an integer key, which would otherwise be allocated in steps.
const usualKeySize = 16

// Validate checks that the entity can hold a document, and adds that to a tally. It
// returns the encoded key, or nil if the document needs an auto key. It does not read
// the store.
func (e *Entity) Validate(document []byte, tally *Tally) ([]byte, error) {
	s := e.schema
	value := core.Document(document)
	key, err := value.AppendKey(make([]byte, 0, usualKeySize), nil, s)
	if err != nil {
		return nil, err
	}
	keyless := value.NeedsAutoKey(s, key)
	if !keyless && s.ZeroKey.Is(key) {
		return nil, errs.InField(s.Key, errs.New(errs.ErrInvalid, "the key is missing or zero"))
	}
	if _, err := s.Encode(document); err != nil {
		return nil, err
	}
	if err := s.CheckRequired(s.Requirements, document); err != nil {
		return nil, err
	}
	tally.documents++
	if keyless {
		tally.Keyless++
		return nil, nil
	}
	tally.Highest = max(tally.Highest, autokey.Counted(s.Layout, key))
	return key, nil
}

// Counter returns the highest auto key that is used or reserved.
func (e *Entity) Counter(ctx context.Context) (uint64, error) {
	return e.db.Counters.Highest(ctx, e.schema.Layout)
}

// ReserveKeys moves the counter past the tallied keys, and reserves a key for each
// document that has none.
func (e *Entity) ReserveKeys(ctx context.Context, tally Tally) (autokey.Series, error) {
	keys, err := e.handle.Counter().ReserveSeries(ctx, e.schema, tally.Highest, tally.Keyless)
	return keys, errs.InRecord(e.Name, nil, err)
}

// ReleaseKeys undoes ReserveKeys as far as it can, after the documents were refused.
func (e *Entity) ReleaseKeys(ctx context.Context, keys autokey.Series) error {
	if e.handle == nil { // a draft has reserved none
		return nil
	}
	return e.handle.Counter().ReleaseSeries(ctx, e.Name, keys)
}

// withAutoKey returns a copy of a document that has the nth key of a series.
func (e *Entity) withAutoKey(document []byte, keys autokey.Series, n uint64) (Document, error) {
	value := core.Document(document)
	if _, err := value.SetKey(e.schema, keys.Value(e.schema.Layout, n)); err != nil {
		return Document{}, err
	}
	key, err := value.AppendKey(nil, nil, e.schema)
	if err != nil {
		return Document{}, err
	}
	return Document{Key: key, Value: value.Document()}, nil
}

package browse

import (
	"errors"
	"strings"

	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// reworded is an error with another text.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

// WithKeyText shows an error's key as a command takes it. A plain string keeps
// its quotes.
func WithKeyText(all untyped.Catalog, err error) error {
	at, placed := errors.AsType[*errs.Error](err)
	if !placed || at.Key == nil {
		return err
	}
	e, findErr := all.Find(at.Entity)
	if findErr != nil || e.KeyType().Kind == shape.String {
		return err
	}
	brief := at.Entity + " " + errs.Brief(at.Key)
	whole := at.Entity + " " + TypedKeyText(e.KeyType(), at.Key)
	return reworded{error: err, text: strings.Replace(err.Error(), brief, whole, 1)}
}

package edit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

func (c *change) put(ctx context.Context) (Result, error) {
	document, err := dump.One(strings.NewReader(c.Record), &c.input, c.entity.Type)
	if err != nil {
		return Result{}, err
	}
	if c.IfRevision != "" {
		return c.replaceRevision(ctx, document)
	}
	written, err := c.entity.Put(ctx, document, c.Replace)
	if err != nil && !c.Replace {
		return Result{}, explainTakenKey(c.entity, document, err)
	}
	if err != nil {
		return Result{}, err
	}
	return Result{Written: &written}, nil
}

// replaceRevision writes a document over the record with its key.
func (c *change) replaceRevision(ctx context.Context, document []byte) (Result, error) {
	key, err := c.entity.Validate(document, new(untyped.Tally))
	if err != nil {
		return Result{}, errs.InRecord(c.Entity, nil, err)
	}
	if key == nil {
		return Result{}, errs.InRecord(c.Entity, nil, errs.InField(c.entity.Key, errs.New(errs.ErrInvalid, "the key is missing or zero")))
	}
	return c.modify(ctx, key, func([]byte) ([]byte, error) { return document, nil })
}

// explainTakenKey says how to get past the error of a put without --replace.
func explainTakenKey(e *untyped.Entity, document []byte, err error) error {
	at, placed := errors.AsType[*errs.Error](err)
	if !placed || at.Key == nil {
		return err
	}
	if errors.Is(err, errs.ErrCorrupt) {
		return fmt.Errorf("%w: to write over it, add --replace", err)
	}
	if !errors.Is(err, untyped.ErrOccupied) {
		return err
	}
	command := []string{"kvmap set", e.Name, browse.TypedKeyText(e.KeyType(), at.Key)}
	err = doc.Pairs(document, func(key, _ []byte) error {
		name, _, err := doc.Name(key)
		if err != nil {
			return err
		}
		if field := string(name); field != e.Key && field != e.Version {
			command = append(command, field+"=…")
		}
		return nil
	})
	if err != nil {
		return err
	}
	// Without ErrOccupied in it, the error gets no hint that names --replace alone.
	return errs.InRecord(e.Name, at.Key, errs.New(errs.ErrExists, "%v\nto change only some fields: %s\n"+
		"to write over the whole record, add --replace: the fields that are left out become zero",
		untyped.ErrOccupied, strings.Join(command, " ")))
}

package engine

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// storedVersion returns the version of a record, in msgpack.
func (f *fit) storedVersion(old stored) ([]byte, error) {
	if old.document == nil {
		return doc.Nil, nil
	}
	return f.version.Value(old.document)
}

// number reads a version. Nil, for a record or a field that is absent, is 0.
func number(value []byte) (n uint64, negative bool) {
	if signed, _, err := msgp.ReadInt64Bytes(value); err == nil {
		return uint64(signed), signed < 0
	}
	n, _, _ = msgp.ReadUint64Bytes(value)
	return n, false
}

// nextVersion returns the version that follows one, or ErrTooLarge.
func (f *fit) nextVersion(value []byte) ([]byte, error) {
	n, negative := number(value)
	if _, greatest := f.version.Type.Kind.Range(); n >= greatest && !negative {
		return nil, errs.InField(f.goName(f.Version), errs.New(errs.ErrTooLarge, "the version has reached the most that %s holds: widen the field", f.version.Type))
	}
	if negative {
		return msgp.AppendInt64(nil, int64(n)+1), nil
	}
	return msgp.AppendUint64(nil, n+1), nil
}

// checkVersion returns the version of old, or ErrConflict unless a write that
// carries the given one may replace it.
func (f *fit) checkVersion(given []byte, old stored) ([]byte, error) {
	version, err := f.storedVersion(old)
	if err != nil {
		return nil, err
	}
	return version, f.compareVersions(given, version, old.document != nil)
}

// compareVersions returns ErrConflict unless a write's version is the stored one.
func (f *fit) compareVersions(given, version []byte, exists bool) error {
	mine, _ := number(given)
	theirs, _ := number(version)
	if mine == theirs {
		return nil
	}
	cause := fmt.Sprintf("the store has %d: read the record again", int64(theirs))
	if !exists {
		gone := "was deleted"
		if f.expires != nil {
			gone = "was deleted or has expired"
		}
		cause = "the record " + gone + ", or never existed: a new record takes version 0"
	}
	return errs.InField(f.goName(f.Version), errs.New(errs.ErrConflict, "the write has version %d, and %s", int64(mine), cause))
}

// advance raises the version of a node, which must be that of old.
func (s *saver) advance(n *node, old stored) (err error) {
	s.scratch, err = n.fit.model.Version.Append(s.scratch[:0], n.p)
	if err != nil {
		return err
	}
	version, err := n.fit.checkVersion(s.scratch, old)
	if err != nil {
		return err
	}
	return s.raise(n, version)
}

func (s *saver) raise(n *node, version []byte) error {
	next, err := n.fit.nextVersion(version)
	if err != nil {
		return err
	}
	return s.set(n.fit.model.Version, n.p, next, true)
}

// raiseVersion returns a document with the version that follows that of old.
func (f *fit) raiseVersion(document []byte, old stored) ([]byte, error) {
	if f.version == nil {
		return document, nil
	}
	was, err := f.storedVersion(old)
	if err != nil {
		return nil, err
	}
	return f.version.Edit(nil, document, func([]byte) ([]byte, error) { return f.nextVersion(was) })
}

// supersede returns a document that is to replace old with a later version: its
// own, or else the next. A copy that was read before can then not overwrite it.
// One that changes nothing stays as it is, so that an import can be repeated.
func (f *fit) supersede(document []byte, old stored) ([]byte, error) {
	if f.version == nil || old.document == nil || bytes.Equal(document, old.document) {
		return document, nil
	}
	given, err := f.version.Value(document)
	is, unread := f.storedVersion(old)
	if err := errors.Join(err, unread); err != nil {
		return nil, err
	}
	mine, mineNegative := number(given)
	if theirs, negative := number(is); mineNegative == negative && mine > theirs || negative && !mineNegative {
		return document, nil
	}
	return f.raiseVersion(document, old)
}

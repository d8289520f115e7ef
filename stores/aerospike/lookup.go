package aerospike

import (
	"context"
	"fmt"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

// Key is the key of a record anywhere in a store's namespace.
type Key struct {
	Set string
	// Space is the store's name for the set, or empty if the set cannot be the store's.
	Space string
	// Bytes is the key as a store takes it: a tuple, as docs/format.md specifies.
	Bytes []byte
	// Native is the key as other clients give it: an [as.StringValue], [as.LongValue]
	// or [as.BytesValue]. It is nil for a key of another kind, such as a struct.
	Native as.Value
}

// Record is a record anywhere in a store's namespace.
type Record struct {
	// Key has neither Bytes nor Native if the record's key is missing or mismatched.
	Key Key
	// Entry is nil if kvmap did not write the record.
	Entry      *stores.Entry
	Bins       as.BinMap
	Generation uint32
}

// identityOps read a record's key, set and space. The server gives a key only to an expression that
// names its type, so there is one for each type.
var identityOps = []*as.Operation{
	as.ExpReadOp("string", as.ExpKey(as.ExpTypeSTRING), as.ExpReadFlagEvalNoFail),
	as.ExpReadOp("integer", as.ExpKey(as.ExpTypeINT), as.ExpReadFlagEvalNoFail),
	as.ExpReadOp("bytes", as.ExpKey(as.ExpTypeBLOB), as.ExpReadFlagEvalNoFail),
	as.ExpReadOp("set", as.ExpSetName(), as.ExpReadFlagEvalNoFail),
	as.GetBinOp(spaceBin),
}

// RecoverKey finds the set and key of a digest, in one request. The store is one
// that [Open] or [New] returned. It gives [ErrNotFound], or [ErrKeyNotStored] or
// [ErrKeyMismatch] with the Set and Space. It finds an expired record until the
// server removes it.
func RecoverKey(ctx context.Context, from stores.Store, d Digest) (Key, error) {
	s, err := engineOf(from)
	if err != nil {
		return Key{}, err
	}
	r, err := s.readIdentity(ctx, d)
	if err != nil {
		return Key{}, err
	}
	return s.recoveredKey(d, r.Bins)
}

// ReadRecord reads the record that has a digest, whichever client wrote it. The
// store is one that [Open] or [New] returned. A missing or expired record is
// [ErrNotFound].
func ReadRecord(ctx context.Context, from stores.Store, d Digest) (*Record, error) {
	s, err := engineOf(from)
	if err != nil {
		return nil, err
	}
	// The server drops the results of expressions from a request for all bins.
	identity, err := s.readIdentity(ctx, d)
	if err != nil {
		return nil, err
	}
	r, err := s.readByDigest(ctx, d, func(key *as.Key) (*as.Record, as.Error) { return s.client.Get(getPolicy, key) })
	if err != nil {
		return nil, err
	}
	record := &Record{Bins: r.Bins, Generation: r.Generation}
	record.Key, _ = s.recoveredKey(d, identity.Bins) // a record without its key is still returned
	e, err := decodeEntry(record.Key.Bytes, r)
	writtenByStore := err == nil && r.Bins[stampBin] != nil
	if writtenByStore {
		record.Entry = &e
	}
	return record, nil
}

func engineOf(from stores.Store) (*store, error) {
	if g, ok := from.(guardedStore); ok {
		return g.engine, nil
	}
	return nil, stores.Errorf(stores.ErrUnsupported,
		"only an Aerospike store has digests: give one from an aerospike:// URL, with no cache around it")
}

// readIdentity runs identityOps on the record that has a digest.
func (s *store) readIdentity(ctx context.Context, d Digest) (*as.Record, error) {
	policy := &as.WritePolicy{BasePolicy: basePolicy(requestTimeout, nil)}
	return s.readByDigest(ctx, d, func(key *as.Key) (*as.Record, as.Error) {
		return s.client.Operate(policy, key, identityOps...)
	})
}

func (s *store) readByDigest(ctx context.Context, d Digest, read func(*as.Key) (*as.Record, as.Error)) (*as.Record, error) {
	r, err := await(ctx, s.clientRef, func() (*as.Record, error) {
		r, err := read(s.digestKey("", nil, d))
		return r, explainError(err)
	})
	if isMissingOrFiltered(err) {
		return nil, stores.Errorf(ErrNotFound, "no record in Aerospike namespace %s has the digest %s", s.namespace, d)
	}
	if err != nil {
		return nil, fmt.Errorf("read record %s from Aerospike: %w", d, err)
	}
	return r, nil
}

// recoveredKey builds a Key from the results of identityOps. Even with an error, it has its Set and
// Space.
func (l layout) recoveredKey(d Digest, results as.BinMap) (key Key, err error) {
	var stored as.Value
	if text, ok := results["string"].(string); ok {
		stored = as.StringValue(text)
	} else if n, ok := integerBin(results, "integer"); ok {
		stored = as.LongValue(n)
	} else if raw, ok := results["bytes"].([]byte); ok {
		stored = as.BytesValue(raw)
	}
	key.Set, _ = results["set"].(string)
	key.Space = l.spaceName(key.Set, results)
	key.Bytes, err = l.encodedKey(key.Set, stored, d)
	key.Native = nativeValue(key.Bytes)
	return key, err
}

package index

import (
	"crypto/sha256"
	"sync"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/tuple"
)

// In an encrypted entity's index, a column that is not clear holds a keyed hash of its
// value's tuple. It is one bytes element: a flag, and then the hash. docs/format.md specifies it.

// The flags. Only a unique index has flagNoValue, whose plain entry shows as much anyway.
const (
	flagValue   = 1
	flagNoValue = 2
)

// domainSize is how much of the digest of a column's label goes before each value that is hashed.
const domainSize = 16

var errNoKey = errs.New(errs.ErrSchema, "it is encrypted, and its indexes need an encryption key that this program lacks")

var hashBuffers = sync.Pool{New: func() any { return new([]byte) }}

func columnDomain(def catalog.Index, column int) []byte {
	digest := sha256.Sum256(columnLabel(def, column))
	return digest[:domainSize]
}

// columnLabel tells a column from all others of the entity. It leaves out the index's ID,
// which a copy to another store changes while it keeps the entries.
func columnLabel(def catalog.Index, column int) []byte {
	label := tuple.AppendUint(nil, uint64(column))
	label = tuple.AppendString(label, []byte(def.Kind))
	label = tuple.AppendBool(label, def.Unique)
	for _, fields := range [][]string{def.Fields, def.Descending, def.Folded} {
		for _, field := range fields {
			label = tuple.AppendString(label, []byte(field))
		}
		label = tuple.AppendNil(label)
	}
	return appendConditions(label, def.Where)
}

func appendConditions(label []byte, conditions catalog.Conditions) []byte {
	for _, c := range conditions {
		label = tuple.AppendString(label, []byte(c.Op))
		label = tuple.AppendString(label, []byte(c.Field))
		for _, value := range c.Values {
			label = tuple.AppendBytes(label, value)
		}
		label = appendConditions(label, c.Operands)
	}
	return tuple.AppendNil(label)
}

// Hashed reports whether entries hold a column as a hash, which has no order and does not give the value back.
func (x *Index) Hashed(column int) bool { return x.domains[column] != nil }

// LacksKey reports whether the index has hashed columns, and not the key to compute them.
func (x *Index) LacksKey() bool { return x.lacksKey }

// AppendHash appends what entries hold for a value of a hashed column. The value may lie in
// the spare capacity of dst. The index must have its key.
func (x *Index) AppendHash(dst []byte, column int, value []byte) []byte {
	flag := byte(flagValue)
	if x.Unique && x.isNoValue(column, value) {
		flag = flagNoValue
	}
	buffer := hashBuffers.Get().(*[]byte)
	input := append(append((*buffer)[:0], x.domains[column]...), value...)
	*buffer = x.cipher.AppendHash(append(input, flag), input)
	dst = tuple.AppendBytes(dst, (*buffer)[len(input):])
	hashBuffers.Put(buffer)
	return dst
}

// isHashOfNoValue takes what AppendHash gave, whose flag follows the element's type code.
func isHashOfNoValue(element []byte) bool { return len(element) > 1 && element[1] == flagNoValue }

package layout

import (
	"bytes"
	"iter"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// Elements yields the names and values in a document or array from the server, without copying them.
func Elements(doc []byte) iter.Seq2[[]byte, bsoncore.Value] {
	return func(yield func([]byte, bsoncore.Value) bool) {
		rest := doc[min(4, len(doc)):]
		for len(rest) > 1 {
			name, data, _ := bytes.Cut(rest[1:], []byte{0})
			value, after, ok := bsoncore.ReadValue(data, bsoncore.Type(rest[0]))
			if !ok || !yield(name, value) {
				return
			}
			rest = after
		}
	}
}

package layout

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
)

// ID returns the _id of an entry: its space, a blank, and each byte of its key as one code
// point. MongoDB sorts binary values by length first, and strings by their bytes.
func ID(space string, key []byte) string {
	return string(appendID(make([]byte, 0, 128), space, key))
}

// AppendIDElement appends an entry's _id to a document, as the element called name.
func AppendIDElement(doc []byte, name, space string, key []byte) []byte {
	doc = bsoncore.AppendHeader(doc, bsoncore.Type(bson.TypeString), name)
	start := len(doc)
	doc = append(appendID(append(doc, 0, 0, 0, 0), space, key), 0)
	binary.LittleEndian.PutUint32(doc[start:], uint32(len(doc)-start-4))
	return doc
}

func appendID(dst []byte, space string, key []byte) []byte {
	dst = append(append(dst, space...), ' ')
	for _, b := range key {
		dst = utf8.AppendRune(dst, rune(b))
	}
	return dst
}

// Bounds returns the _ids from low up to, but not including, high, for the keys from start
// up to end. An empty bound is open. One that is longer than any key is shortened.
func Bounds(space string, start, end []byte) (low, high string) {
	low = ID(space, start[:min(len(start), MaxKey+1)])
	if len(end) == 0 {
		return low, space + "!"
	}
	return low, ID(space, end[:min(len(end), MaxKey+1)])
}

// Storable reports whether an entry could have this space and key. Others are absent, and
// must not be sent, since their _id could be another entry's.
func Storable(space string, key []byte) bool {
	return stores.ValidSpace(space) && len(key) > 0 && len(key) <= MaxKey
}

// SplitID returns the space of an _id, and appends its key to dst.
func SplitID(dst, id []byte) (space, key []byte, err error) {
	space, encoded, _ := bytes.Cut(id, []byte{' '})
	if len(encoded) == 0 {
		return nil, nil, foreign(id)
	}
	for len(encoded) > 0 {
		r, size := utf8.DecodeRune(encoded)
		if r > 0xff {
			return nil, nil, foreign(id)
		}
		dst = append(dst, byte(r))
		encoded = encoded[size:]
	}
	return space, dst, nil
}

func foreign(id []byte) error {
	return stores.Errorf(stores.ErrCorrupt, "the document with the _id %.80q is not an entry of kvmap's", id)
}

package layout

import (
	"encoding/binary"
	"math/rand/v2"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/check"
)

// The fields of an entry's document. Readers pass over any other.
const (
	FieldID       = "_id" // a string, from [ID]
	FieldValue    = "v"   // binary
	FieldRevision = "r"   // a 64-bit integer
	FieldExpires  = "e"   // a date, left out for never
)

// Revision tells one write of an entry from every other.
type Revision int64

// NewRevision returns a random revision. The writes of one commit may share it.
func NewRevision() Revision { return Revision(rand.Uint64()) }

// Stamp returns the stamp of an entry with this revision.
func (r Revision) Stamp() stores.Stamp {
	var s stores.Stamp
	binary.LittleEndian.PutUint64(s[:], uint64(r))
	return s
}

// RevisionOf returns the revision in an entry's stamp.
func RevisionOf(s stores.Stamp) Revision { return Revision(binary.LittleEndian.Uint64(s[:])) }

// Include adds an entry to the stamp of a range, which starts at zero. The order does not
// matter, and neither does the value, so a check need not read it.
func Include(stamp *stores.Stamp, key []byte, r Revision) {
	check.Include(stamp, &stores.Entry{Key: key, Expires: int64(r)})
}

// AppendDocument appends the document that a write stores.
func AppendDocument(dst []byte, w *stores.Write, r Revision) []byte {
	start, dst := bsoncore.AppendDocumentStart(dst)
	dst = AppendIDElement(dst, FieldID, w.Space, w.Key)
	dst = bsoncore.AppendBinaryElement(dst, FieldValue, 0, w.Value)
	dst = bsoncore.AppendInt64Element(dst, FieldRevision, int64(r))
	if w.Expires != 0 {
		dst = bsoncore.AppendDateTimeElement(dst, FieldExpires, w.Expires)
	}
	return End(dst, start)
}

// End closes the document or array that began at start.
func End(dst []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(dst, 0), start, int32(len(dst)+1)-start)
}

// Document is a stored entry. Its bytes are those of the reply.
type Document struct {
	ID       []byte
	Value    []byte // nil if a projection left it out
	Revision Revision
	Expires  int64
}

// Parse reads an entry's document, without allocating.
func Parse(raw []byte) (Document, error) {
	var d Document
	hasRevision := false
	for name, v := range Elements(raw) {
		ok := true
		switch string(name) {
		case FieldID:
			ok = v.Type == bsoncore.TypeString && len(v.Data) > 4
			if ok {
				d.ID = v.Data[4 : len(v.Data)-1]
			}
		case FieldValue:
			_, d.Value, ok = v.BinaryOK()
		case FieldRevision:
			var r int64
			r, hasRevision = v.Int64OK()
			d.Revision = Revision(r)
		case FieldExpires:
			d.Expires, ok = v.DateTimeOK()
		}
		if !ok {
			return Document{}, foreign(d.ID)
		}
	}
	if !hasRevision {
		return Document{}, foreign(d.ID)
	}
	return d, nil
}

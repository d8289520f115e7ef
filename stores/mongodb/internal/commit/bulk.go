package commit

import (
	"context"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

// The fields of an entry's document that only commits use.
const (
	// fieldLock changes when a commit checks the entry and does not write it.
	fieldLock = "l"
	// fieldMark says that commits check the entry's presence without a lock.
	fieldMark = "s"
)

// The indexes of collections in a bulkWrite.
const (
	inEntries = iota
	inSlots
	inLogEntries
	inLogHeads
)

// maxRequestBytes is the size at which operations go on in another request.
const maxRequestBytes = 8 << 20

// bulk is operations of the command bulkWrite. Each affects one document if its filter
// matches, so all have matched if the counts in the replies add up to their number.
type bulk struct {
	ops      [][]byte
	revision layout.Revision
	now      int64
	// announced says that a notice covers the removals, so they may ignore marks.
	announced bool
	// expired has the revisions of documents that are absent as entries, by _id.
	expired map[string]layout.Revision
}

func document() *bsoncore.DocumentBuilder { return bsoncore.NewDocumentBuilder() }

func byID(id string) *bsoncore.DocumentBuilder { return document().AppendString(layout.FieldID, id) }

func byRevision(id string, r layout.Revision) *bsoncore.DocumentBuilder {
	return byID(id).AppendInt64(layout.FieldRevision, int64(r))
}

func set(fields *bsoncore.DocumentBuilder) *bsoncore.DocumentBuilder {
	return document().AppendDocument("$set", fields.Build())
}

var (
	missing     = document().AppendBoolean("$exists", false).Build()
	expiryField = document().AppendBoolean(layout.FieldExpires, true).Build()
	setMark     = set(document().AppendBoolean(fieldMark, true)).Build()
)

func (b *bulk) insert(doc []byte) {
	b.ops = append(b.ops, document().AppendInt32("insert", inEntries).AppendDocument("document", doc).Build())
}

func (b *bulk) update(collection int32, filter, update []byte, upsert bool) {
	op := document().AppendInt32("update", collection).AppendDocument("filter", filter)
	b.ops = append(b.ops, op.AppendDocument("updateMods", update).AppendBoolean("upsert", upsert).Build())
}

func (b *bulk) delete(collection int32, filter []byte) {
	b.ops = append(b.ops, document().AppendInt32("delete", collection).AppendDocument("filter", filter).Build())
}

// add appends the operations that check, lock and write one entry.
func (b *bulk) add(t *target) {
	switch {
	case t.absent:
		b.addAbsent(t)
	case t.write == nil && t.unchanged:
		b.update(inEntries, b.filter(t), set(document().AppendInt64(fieldLock, int64(b.revision))).Build(), false)
	case t.write == nil:
		b.update(inEntries, b.filter(t), setMark, false) // takes no lock if the mark is there
	case !t.removes:
		b.update(inEntries, b.filter(t), b.put(t), !t.present)
	case t.present:
		b.delete(inEntries, b.filter(t))
	default:
		// A delete alone would not lock a key that is absent.
		b.update(inEntries, b.filter(t), set(document().AppendInt64(layout.FieldRevision, int64(b.revision))).Build(), true)
		b.delete(inEntries, byRevision(t.id, b.revision).Build())
	}
}

func (b *bulk) addAbsent(t *target) {
	puts := t.write != nil && !t.removes
	old, expired := b.expired[t.id]
	switch {
	case expired && puts:
		b.update(inEntries, byRevision(t.id, old).Build(), b.put(t), false)
	case expired:
		b.delete(inEntries, byRevision(t.id, old).Build())
	case puts:
		b.insert(layout.AppendDocument(nil, t.write, b.revision))
	default:
		placeholder := byRevision(t.id, b.revision).Build()
		b.insert(placeholder)
		b.delete(inEntries, placeholder)
	}
}

func (b *bulk) filter(t *target) []byte {
	filter := byID(t.id)
	if t.unchanged {
		filter.AppendInt64(layout.FieldRevision, int64(t.revision))
	}
	if t.present {
		passed := document().AppendDateTime("$lte", b.now).Build()
		filter.AppendDocument(layout.FieldExpires, document().AppendDocument("$not", passed).Build())
	}
	if t.removes && !b.announced {
		filter.AppendDocument(fieldMark, missing)
	}
	return filter.Build()
}

// put returns the update that writes an entry and keeps its mark.
func (b *bulk) put(t *target) []byte {
	fields := document().AppendBinary(layout.FieldValue, 0, t.write.Value).AppendInt64(layout.FieldRevision, int64(b.revision))
	if t.write.Expires == 0 {
		return set(fields).AppendDocument("$unset", expiryField).Build()
	}
	return set(fields.AppendDateTime(layout.FieldExpires, t.write.Expires)).Build()
}

// send runs operations, and returns how many of them matched nothing.
func (c *Committer) send(ctx context.Context, ops [][]byte, ordered bool) (unmatched int, err error) {
	unmatched = len(ops)
	for len(ops) > 0 {
		n, size := 1, len(ops[0])
		for n < len(ops) && size+len(ops[n]) <= maxRequestBytes {
			size += len(ops[n])
			n++
		}
		reply, err := c.admin.RunCommand(ctx, c.bulkWrite(ops[:n], size, ordered)).Raw()
		if err != nil {
			return 0, err
		}
		if failed, ok := reply.Lookup("cursor", "firstBatch", "0").DocumentOK(); ok {
			code, _ := failed.Lookup("code").Int32OK()
			message, _ := failed.Lookup("errmsg").StringValueOK()
			return 0, mongo.CommandError{Code: code, Message: message}
		}
		for _, name := range []string{"nInserted", "nMatched", "nUpserted", "nDeleted"} {
			count, _ := reply.Lookup(name).AsInt64OK()
			unmatched -= int(count)
		}
		ops = ops[n:]
	}
	return unmatched, nil
}

func (c *Committer) bulkWrite(ops [][]byte, size int, ordered bool) bson.Raw {
	_, command := bsoncore.AppendDocumentStart(make([]byte, 0, size+8*len(ops)+512))
	command = bsoncore.AppendInt32Element(command, "bulkWrite", 1)
	command = bsoncore.AppendBooleanElement(command, "errorsOnly", true)
	command = bsoncore.AppendBooleanElement(command, "ordered", ordered)
	command = bsoncore.AppendArrayElement(command, "nsInfo", c.collections)
	list, command := bsoncore.AppendArrayElementStart(command, "ops")
	for i, op := range ops {
		command = bsoncore.AppendDocumentElement(command, strconv.Itoa(i), op)
	}
	return layout.End(layout.End(command, list), 0)
}

package protobuf

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
)

// The numbers of a Timestamp's fields.
const (
	secondsField = 1
	nanosField   = 2
)

var errNotTime = errs.New(errs.ErrInvalid,
	"the Timestamp is not a time: its nanos must be 0 to 999,999,999, and it can have no unknown fields")

func isTimestamp(md protoreflect.MessageDescriptor) bool {
	return md.FullName() == "google.protobuf.Timestamp"
}

// isTime reports whether a Timestamp can become a time.Time without loss.
func isTime(m protoreflect.Message, l *layout) bool {
	nanos := m.Get(l.fields[nanosField-1].FieldDescriptor).Int()
	return nanos >= 0 && nanos < int64(time.Second) && len(m.GetUnknown()) == 0
}

// readTimestamp reads the fields of a Timestamp.
func readTimestamp(b []byte) (time.Time, error) {
	var parts [nanosField + 1]uint64 // by field number
	for len(b) > 0 {
		e, rest, err := nextEntry(b)
		if err != nil {
			return time.Time{}, err
		}
		if e.number > nanosField || e.typ != protowire.VarintType {
			return time.Time{}, errNotTime
		}
		parts[e.number] = e.bits
		b = rest
	}
	if parts[nanosField] >= uint64(time.Second) {
		return time.Time{}, errNotTime
	}
	return time.Unix(int64(parts[secondsField]), int64(parts[nanosField])).UTC(), nil
}

// appendTimestamp writes the fields of a Timestamp, and leaves out those that are zero.
func appendTimestamp(dst []byte, t time.Time) []byte {
	for number, part := range [...]int64{secondsField: t.Unix(), nanosField: int64(t.Nanosecond())} {
		if part != 0 {
			dst = protowire.AppendTag(dst, protowire.Number(number), protowire.VarintType)
			dst = protowire.AppendVarint(dst, uint64(part))
		}
	}
	return dst
}

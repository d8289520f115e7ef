package doc

import (
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// AppendTime appends t with its offset from UTC. A msgpack timestamp has no
// offset, so other times are RFC 3339 text. Those that RFC 3339 cannot hold are
// the list of a timestamp and an offset in seconds.
func AppendTime(dst []byte, t time.Time) []byte {
	_, offset := t.Zone()
	switch {
	case offset == 0:
		return msgp.AppendTimeExt(dst, t)
	case FitsRFC3339(t):
		var text [len(time.RFC3339Nano)]byte
		return msgp.AppendStringFromBytes(dst, t.AppendFormat(text[:0], time.RFC3339Nano))
	}
	return msgp.AppendInt(msgp.AppendTimeExt(msgp.AppendArrayHeader(dst, 2), t), offset)
}

// FitsRFC3339 reports whether that format can hold t and its offset.
func FitsRFC3339(t time.Time) bool {
	const day = 24 * 60 * 60
	_, offset := t.Zone()
	year := t.Year()
	return offset%60 == 0 && offset > -day && offset < day && year >= 0 && year <= 9999
}

// ReadTime reads what AppendTime wrote.
func ReadTime(b []byte) (t time.Time, rest []byte, err error) {
	switch msgp.NextType(b) {
	case msgp.StrType:
		var text []byte
		text, rest, err = msgp.ReadStringZC(b)
		if err == nil {
			err = t.UnmarshalText(text)
		}
	case msgp.ArrayType:
		t, rest, err = readTimeAndOffset(b)
	default:
		t, rest, err = msgp.ReadTimeUTCBytes(b)
	}
	if err != nil {
		return t, nil, Mismatch(b, shape.Time)
	}
	return t, rest, nil
}

func readTimeAndOffset(b []byte) (t time.Time, rest []byte, err error) {
	if n, rest, err := ListHeader(b); err != nil || n != 2 {
		return t, nil, msgp.ErrShortBytes
	} else if t, b, err = msgp.ReadTimeBytes(rest); err != nil {
		return t, nil, err
	}
	offset, rest, err := msgp.ReadIntBytes(b)
	return t.In(time.FixedZone("", offset)), rest, err
}

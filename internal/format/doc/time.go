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
	dst = msgp.AppendArrayHeader(dst, 2)
	dst = msgp.AppendTimeExt(dst, t)
	return msgp.AppendInt(dst, offset)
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
	if t, ok := timestamp64(b); ok {
		return t, b[timestamp64Size:], nil
	}
	switch msgp.NextType(b) {
	case msgp.StrType:
		t, rest, err = readTimeText(b)
	case msgp.ArrayType:
		t, rest, err = readTimeAndOffset(b)
	default:
		t, rest, err = msgp.ReadTimeUTCBytes(b)
	}
	if err != nil {
		return time.Time{}, nil, Mismatch(b, shape.Time)
	}
	return t, rest, nil
}

func readTimeText(b []byte) (t time.Time, rest []byte, err error) {
	text, rest, err := msgp.ReadStringZC(b)
	if err != nil {
		return time.Time{}, nil, err
	}
	if err := t.UnmarshalText(text); err != nil {
		return time.Time{}, nil, err
	}
	return t, rest, nil
}

func readTimeAndOffset(b []byte) (t time.Time, rest []byte, err error) {
	n, rest, err := ListHeader(b)
	if err != nil || n != 2 {
		return time.Time{}, nil, msgp.ErrShortBytes // ReadTime says what was found
	}
	if t, rest, err = msgp.ReadTimeBytes(rest); err != nil {
		return time.Time{}, nil, err
	}
	offset, rest, err := msgp.ReadIntBytes(rest)
	if err != nil {
		return time.Time{}, nil, err
	}
	return t.In(time.FixedZone("", offset)), rest, nil
}

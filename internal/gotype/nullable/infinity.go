package nullable

import (
	"errors"
	"reflect"
	"time"
)

// pgtype's Date, Timestamp and Timestamptz have a Time and an InfinityModifier, which is
// -1, 0 or 1. They hold a plain time here, with the infinities this many seconds from
// 1970. That is far outside PostgreSQL's range, so they sort, and expire, as they should.
const infiniteSeconds = 1 << 62

var errBadInfinity = errors.New("it must have either a Time or an InfinityModifier of -1 or 1")

func isInfiniteTime(fields []reflect.StructField) bool {
	return len(fields) == 2 && fields[0].Type == reflect.TypeFor[time.Time]() && fields[1].Name == "InfinityModifier"
}

// infinitySign returns -1 or 1 for a time that stands for an infinity, and otherwise 0.
func infinitySign(v reflect.Value) int64 {
	at, _ := reflect.TypeAssert[time.Time](v)
	return at.Unix() / infiniteSeconds
}

// joinInfinity returns the time that stands for the two fields.
func joinInfinity(at, modifier reflect.Value) (reflect.Value, error) {
	sign := modifier.Int()
	if sign == 0 && infinitySign(at) == 0 {
		return at, nil
	}
	if sign != -1 && sign != 1 || !isZero(at) {
		return reflect.Value{}, errBadInfinity
	}
	return reflect.ValueOf(new(time.Unix(sign*infiniteSeconds, 0).UTC())).Elem(), nil
}

// splitInfinity is the reverse of joinInfinity.
func splitInfinity(at, modifier, joined reflect.Value) {
	if sign := infinitySign(joined); sign != 0 {
		modifier.SetInt(sign)
		return
	}
	at.Set(joined)
}

package sqlitefile

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/number"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// appendValue appends one of SQLite's values, in msgpack, as the column's field has it.
func (c *column) appendValue(dst []byte, v value, zone *time.Location) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return msgp.AppendNil(dst), nil
	case int64:
		return c.appendInteger(dst, v)
	case float64:
		return c.appendReal(dst, v)
	case string:
		return c.appendText(dst, v, zone)
	case []byte:
		return c.appendBlob(dst, v)
	}
	return nil, c.misfit("value")
}

// misfit is the error for a value of a sort that the survey has not found in the column.
func (c *column) misfit(sort string) error {
	return errs.New(errs.ErrInvalid, "this %s is no %s", sort, c.kind)
}

func (c *column) appendInteger(dst []byte, n int64) ([]byte, error) {
	switch {
	case c.kind == shape.Int64:
		return msgp.AppendInt64(dst, n), nil
	case c.kind == shape.Bool && (n == 0 || n == 1):
		return msgp.AppendBool(dst, n == 1), nil
	case c.kind == shape.Float64 && n >= -exactInFloat && n <= exactInFloat:
		return msgp.AppendFloat64(dst, float64(n)), nil
	case c.kind == shape.Decimal:
		return c.appendDecimal(dst, strconv.FormatInt(n, 10))
	case c.kind == shape.String:
		return msgp.AppendString(dst, strconv.FormatInt(n, 10)), nil
	case c.kind == shape.Any:
		return msgp.AppendInt64(doc.HeldTypeNamed("int64").AppendHeader(dst), n), nil
	}
	return nil, c.misfit("integer")
}

// appendReal writes digits, where it does, that are the fewest to give the same float again.
func (c *column) appendReal(dst []byte, f float64) ([]byte, error) {
	switch c.kind {
	case shape.Float64, shape.Any:
		return msgp.AppendFloat64(dst, f), nil
	case shape.Decimal:
		return c.appendDecimal(dst, strconv.FormatFloat(f, 'f', -1, 64))
	case shape.String:
		return msgp.AppendString(dst, strconv.FormatFloat(f, 'f', -1, 64)), nil
	}
	return nil, c.misfit("number")
}

// appendDecimal pads digits with zeros to the column's scale. It never rounds.
func (c *column) appendDecimal(dst []byte, digits string) ([]byte, error) {
	whole, fraction, _ := strings.Cut(digits, ".")
	if len(fraction) < c.scale {
		digits = whole + "." + fraction + strings.Repeat("0", c.scale-len(fraction))
	}
	text, err := number.Canonical(shape.Decimal, []byte(digits))
	if err != nil {
		return nil, err
	}
	return msgp.AppendStringFromBytes(dst, text), nil
}

func (c *column) appendText(dst []byte, text string, zone *time.Location) ([]byte, error) {
	switch c.kind {
	case shape.String, shape.Any:
		return msgp.AppendString(dst, text), nil
	case shape.Date:
		date, err := doc.Canonical(shape.Date, text)
		return msgp.AppendString(dst, date), err
	case shape.Time:
		at, err := parseTime(text, zone)
		return doc.AppendTime(dst, at), err
	}
	return nil, c.misfit("text")
}

func (c *column) appendBlob(dst, blob []byte) ([]byte, error) {
	switch c.kind {
	case shape.Bytes:
		return msgp.AppendBytes(dst, blob), nil
	case shape.Any:
		return msgp.AppendBytes(doc.HeldTypeNamed("[]byte").AppendHeader(dst), blob), nil
	}
	return nil, c.misfit("blob")
}

var (
	timeType = &shape.Type{Kind: shape.Time}
	// finerThanNanoseconds matches the digits that package time would drop.
	finerThanNanoseconds = regexp.MustCompile(`[.,]\d{10}`)
)

// goTimeLayout is that of Time.String, which modernc.org/sqlite writes by default.
const goTimeLayout = "2006-01-02 15:04:05.999999999 -0700 MST"

// parseTime reads a time as the rest of the command line does, or as Go prints one.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	if len(text) == len(time.DateTime) && zone == time.UTC { // what SQLite itself writes, by the quickest way
		if at, err := time.Parse(time.DateTime, text); err == nil {
			return at, nil
		}
	}
	if finerThanNanoseconds.MatchString(text) {
		return time.Time{}, errs.New(errs.ErrInvalid, "%.40q is finer than a nanosecond", text)
	}
	input := jsondoc.Input{Zone: zone}
	encoded, err := input.ParseArgument(timeType, text)
	if err == nil {
		at, _, err := doc.ReadTime(encoded)
		return at, err
	}
	wallClock, _, _ := strings.Cut(text, " m=") // the monotonic clock means nothing outside its process
	if at, goErr := time.Parse(goTimeLayout, wallClock); goErr == nil {
		return at, nil
	}
	return time.Time{}, err
}

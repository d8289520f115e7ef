package rollup

import (
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// Period is a unit of the calendar.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
	Year  Period = "year"
)

// layouts has the format of each period's name.
var layouts = map[Period]string{Day: time.DateOnly, Month: "2006-01", Year: "2006"}

// calendar divides the values of one kind into periods. A period is known by its first day,
// as midnight in UTC, since in a zone that moves its clocks a day may have no midnight.
type calendar struct {
	period Period
	zone   *time.Location
	kind   shape.Kind
}

func (c calendar) check() error {
	if layouts[c.period] == "" {
		return errs.New(errs.ErrInvalid, "%.40q is no period: give day, month or year", c.period)
	}
	if c.kind != shape.Time && c.kind != shape.Date && c.kind != shape.DateTime {
		return errs.New(errs.ErrInvalid, "only a time or a date has periods, and this is a %s", c.kind)
	}
	return nil
}

// read returns a value as a time. It reports false for nil, and for a zero value, which
// means "not set" and so is in no period.
func (c calendar) read(value []byte) (time.Time, bool) {
	if c.kind == shape.Time {
		at, _, err := doc.ReadTime(value)
		return at.UTC(), err == nil && !at.IsZero()
	}
	text, _, err := msgp.ReadStringBytes(value)
	if err != nil || text == doc.ZeroText(c.kind) {
		return time.Time{}, false
	}
	at, err := doc.ParseCivil(c.kind, text)
	return at, err == nil
}

// round appends the first day of a value's period, as a value of the same kind.
func (c calendar) round(dst, value []byte) []byte {
	at, ok := c.read(value)
	if !ok {
		return append(dst, value...)
	}
	if c.kind == shape.Time {
		at = at.In(c.zone)
	}
	year, month, day := at.Date()
	if c.period != Day {
		day = 1
	}
	if c.period == Year {
		month = time.January
	}
	first := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if c.kind == shape.Time {
		return doc.AppendTime(dst, first)
	}
	return msgp.AppendString(dst, doc.FormatCivil(c.kind, first))
}

// conditions returns those for the values of a field in the period with a first day.
func (c calendar) conditions(field string, first time.Time) []string {
	next := first.AddDate(0, 0, 1)
	if c.period == Month {
		next = first.AddDate(0, 1, 0)
	}
	if c.period == Year {
		next = first.AddDate(1, 0, 0)
	}
	return []string{field + ">=" + c.startOf(first), field + "<" + c.startOf(next)}
}

// startOf returns the text of the earliest value on a day.
func (c calendar) startOf(day time.Time) string {
	if c.kind != shape.Time {
		return doc.FormatCivil(c.kind, day)
	}
	start := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, c.zone)
	if start.Day() != day.Day() { // the clocks skipped midnight
		_, start = start.ZoneBounds()
	}
	if !doc.FitsRFC3339(start) { // an old offset may have seconds
		start = start.UTC()
	}
	return start.Format(time.RFC3339)
}

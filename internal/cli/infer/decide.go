package infer

import (
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/shape"
)

// decision is the type of a column, and how to read its values.
type decision struct {
	kind     shape.Kind
	nullable bool
	// zero says that a value is zero or empty, which no key can be.
	zero  bool
	style spelling.Style
	// notes explain what the user may not expect.
	notes []string
}

func (d *decision) notef(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// habits is what the columns of a file show together. It settles a column that shows nothing itself.
type habits struct{ marks, orders choice }

func (h *habits) add(c *Column) {
	if c.declared != 0 || c.mixture() == nil {
		h.marks.merge(c.marks)
		h.orders.merge(c.orders)
	}
}

// pick returns the way that the evidence shows, or the zero value.
func pick[T any](c choice, first, second T) (way T) {
	switch {
	case c.conflicts():
	case c.first.seen():
		way = first
	case c.second.seen():
		way = second
	}
	return way
}

// mixture returns values that no one type but text can hold, in the order of their lines, or nil.
func (c *Column) mixture() []sample {
	sorts := slices.DeleteFunc([]sample{c.text, c.number, c.moment, c.other}, func(s sample) bool { return !s.seen() })
	switch {
	case c.text.seen() || len(sorts) > 1 || c.traits&hasBool != 0 && c.traits&hasTimeOfDay != 0:
	case c.marks.conflicts():
		sorts = []sample{c.marks.first, c.marks.second}
	case c.orders.conflicts():
		sorts = []sample{c.orders.first, c.orders.second}
	default:
		return nil
	}
	slices.SortFunc(sorts, func(a, b sample) int { return a.line - b.line })
	return sorts
}

func (c *Column) decide(file *habits) (d decision, err error) {
	d = decision{kind: c.declared, style: *c.given}
	mixture := c.mixture()
	switch {
	case spelling.IsNumber(c.declared):
		err = c.decideNumber(&d, file)
	case spelling.IsMoment(c.declared):
		err = c.decideMoment(&d, file)
	case c.declared != 0:
	case len(mixture) > 1:
		d.kind = shape.String
		d.notef("text, since line %d has %.40q and line %d has %.40q", mixture[0].line, mixture[0].text, mixture[1].line, mixture[1].text)
	case mixture != nil:
		d.kind = shape.String
		if spelling.IsTyped([]byte(c.text.text)) {
			d.notef("text, to keep %.40q on line %d as it is", c.text.text, c.text.line)
		}
	case c.number.seen():
		err = c.decideNumber(&d, file)
	case c.moment.seen():
		err = c.decideMoment(&d, file)
	case c.traits&hasBool != 0:
		d.kind = shape.Bool
	case c.traits&hasTimeOfDay != 0:
		d.kind = shape.TimeOfDay
	default:
		d.kind = shape.String
	}
	d.nullable = c.missing.seen()
	if d.kind == shape.String {
		d.zero = c.blank.seen()
		return d, err
	}
	d.nullable = d.nullable || c.blank.seen() || c.placeholder.seen()
	if c.placeholder.seen() && d.kind != shape.Float64 {
		d.notef("%q on line %d is nil", c.placeholder.text, c.placeholder.line)
	}
	return d, err
}

func (c *Column) decideNumber(d *decision, file *habits) error {
	if d.style.Mark == 0 && !c.marks.conflicts() {
		d.style.Mark = pick(c.marks, spelling.Point, spelling.Comma)
		if either := c.marks.either; d.style.Mark == 0 && either.seen() {
			d.style.Mark = c.markOfAmbiguous(file)
			if d.style.Mark == 0 {
				return atLine(either.line, errs.InField(c.path, spelling.AmbiguousNumber(either.text)))
			}
		}
	}
	all := c.plain
	if d.style.Mark == spelling.Comma {
		all.merge(c.withComma)
	} else {
		all.merge(c.withPoint)
	}
	d.zero = all.traits&hasZero != 0
	if d.kind == 0 {
		d.kind = all.kind()
	}
	switch either := c.marks.either; {
	case d.kind == shape.String:
	case either.seen() && d.kind.Integer():
		d.notef("%q on line %d is an integer", either.text, either.line)
	case d.style.Mark == spelling.Comma && c.withComma.lengths != 0:
		d.notef("decimal comma")
	}
	return nil
}

// markOfAmbiguous returns the decimal mark of a column whose numbers are all like 1.234 or 1,234, or 0.
func (c *Column) markOfAmbiguous(file *habits) spelling.Mark {
	if !c.given.PreferPoint || c.withComma.traits&hasFraction != 0 {
		return pick(file.marks, spelling.Point, spelling.Comma)
	}
	if file.marks.second.seen() { // another column's "1,2" may be a list, and must not make 1.250 a thousand times more
		return 0
	}
	return spelling.Point
}

func (c *Column) decideMoment(d *decision, file *habits) error {
	if d.style.Order == 0 && !c.orders.conflicts() {
		d.style.Order = pick(c.orders, spelling.DayFirst, spelling.MonthFirst)
		if either := c.orders.either; d.style.Order == 0 && either.seen() {
			d.style.Order = pick(file.orders, spelling.DayFirst, spelling.MonthFirst)
			if d.style.Order == 0 {
				return atLine(either.line, errs.InField(c.path, spelling.AmbiguousDate(either.text)))
			}
		}
		switch d.style.Order {
		case spelling.DayFirst:
			d.notef("day before month")
		case spelling.MonthFirst:
			d.notef("month before day")
		}
	}
	switch {
	case d.kind != 0:
	case c.traits&hasOffset != 0 || c.traits&hasClock != 0 && d.style.Zone != nil:
		d.kind = shape.Time
	case c.traits&hasClock != 0:
		d.kind = shape.DateTime
		d.notef("no zone: --zone makes it a time")
	default:
		d.kind = shape.Date
	}
	return nil
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

package rollup

import (
	"context"
	"slices"
	"time"

	"github.com/tinylib/msgp/msgp"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/internal/query/report"
)

// ChartRequest asks for the largest groups of one field, or for its latest periods.
type ChartRequest struct {
	// By and Sum are paths. Without Sum, groups are measured by their counts.
	By, Sum string
	// Period, if set, groups a time or a date by that. The days of a time are those of Zone.
	Period Period
	Zone   *time.Location
	// Top is the most bars, and MaxGroups the most groups to hold in memory.
	Top, MaxGroups int
}

// Chart is the result of a ChartRequest.
type Chart struct {
	// Type is that of each bar's Group.
	Type *shape.Type
	// Bars has the largest first, or for periods the earliest.
	Bars []Bar
	// Rest is the groups without a bar, and Total is all.
	Rest, Total Subtotal
}

// Bar is one group.
type Bar struct {
	// Group is its value, in msgpack. Period names that, if it stands for one.
	Group  []byte
	Period string
	Count  int64
	// Value is the text of the sum, or of the count.
	Value string
	// Where has the conditions that select its records.
	Where []string

	amount amount
	// place is its rank in the order of the values.
	place int
}

// Subtotal is several groups together.
type Subtotal struct {
	Groups int
	Count  int64
	Value  string
}

// Run groups the records that meet some conditions.
func (r ChartRequest) Run(ctx context.Context, e *untyped.Entity, conds []query.Cond) (Chart, error) {
	columns, err := r.columns(e)
	if err != nil {
		return Chart{}, errs.InRecord(e.Name, nil, err)
	}
	row, rows, err := e.Report(ctx, query.Spec{Conds: conds}, columns)
	if err != nil {
		return Chart{}, err
	}
	bars := make([]Bar, len(rows))
	for i, document := range rows {
		bars[i], err = newBar(row, document)
		if err != nil {
			return Chart{}, err
		}
		bars[i].place = i
	}

	chart := Chart{Type: row.Fields[0].Type, Total: subtotalOf(bars)}
	shown := min(r.Top, len(bars))
	if r.Period == "" {
		slices.SortFunc(bars, largestFirst)
		chart.Bars = bars[:shown]
		chart.Rest = subtotalOf(bars[shown:])
	} else {
		chart.Bars = bars[len(bars)-shown:]
		chart.Rest = subtotalOf(bars[:len(bars)-shown])
	}
	for i := range chart.Bars {
		if err := r.describe(&chart.Bars[i], chart.Type); err != nil {
			return Chart{}, err
		}
	}
	return chart, nil
}

// columns returns the group's, the count's and, if there is one, the sum's.
func (r ChartRequest) columns(e *untyped.Entity) ([]report.Column, error) {
	columns := []report.Column{
		{Name: r.By, Path: r.By, MaxGroups: r.MaxGroups},
		{Name: "count()", Func: report.Count},
	}
	if r.Sum != "" {
		columns = append(columns, report.Column{Name: "sum(" + r.Sum + ")", Func: report.Sum, Path: r.Sum})
	}
	fields, err := resolve(e, columns)
	if err != nil {
		return nil, err
	}
	if r.Sum != "" && fields[2].Type.Kind.Integer() {
		columns[2].Type = &shape.Type{Kind: shape.BigInt} // the sum may not fit the field's type
	}
	if r.Period == "" {
		return columns, nil
	}
	periods := calendar{period: r.Period, zone: r.Zone, kind: fields[0].Type.Kind}
	if err := periods.check(); err != nil {
		return nil, errs.InField(r.By, err)
	}
	columns[0].Round = periods.round
	return columns, nil
}

func newBar(row *shape.Type, document []byte) (Bar, error) {
	var values [][]byte
	err := doc.Pairs(document, func(_, value []byte) error {
		values = append(values, value)
		return nil
	})
	if err != nil {
		return Bar{}, err
	}
	bar := Bar{Group: values[0]}
	bar.Count, _, err = msgp.ReadInt64Bytes(values[1])
	if err != nil {
		return Bar{}, err
	}
	measure := len(values) - 1
	t := row.Fields[measure].Type
	bar.Value, err = browse.Text(t, values[measure])
	if err != nil {
		return Bar{}, err
	}
	bar.amount, err = parseAmount(t.Kind, bar.Value)
	return bar, err
}

func largestFirst(a, b Bar) int {
	if order := b.amount.compare(a.amount); order != 0 {
		return order
	}
	return a.place - b.place
}

// describe sets a bar's Period and Where.
func (r ChartRequest) describe(bar *Bar, t *shape.Type) error {
	if r.Period != "" {
		periods := calendar{period: r.Period, zone: r.Zone, kind: t.Target().Kind}
		if first, ok := periods.read(bar.Group); ok {
			bar.Period = first.Format(layouts[r.Period])
			bar.Where = periods.conditions(r.By, first)
			return nil
		}
	}
	where, err := browse.Equal(r.By, t, bar.Group)
	bar.Where = []string{where}
	return err
}

func subtotalOf(bars []Bar) Subtotal {
	total := Subtotal{Groups: len(bars)}
	sum := newAmount()
	for _, bar := range bars {
		total.Count += bar.Count
		sum.add(bar.amount)
	}
	total.Value = sum.String()
	return total
}

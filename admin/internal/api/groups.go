package api

import (
	"context"
	"slices"
	"time"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/rollup"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
	"github.com/kvmap/kvmap/internal/query"
)

const usualTop = 20

type chart struct {
	By       string `json:"by"`
	Sum      string `json:"sum,omitempty"`
	Distinct int    `json:"distinct"`
	// Order is "largest" or "time".
	Order  string          `json:"order"`
	Groups []bar           `json:"groups"`
	Rest   *subtotal       `json:"rest,omitzero"`
	Total  subtotal        `json:"total"`
	Plan   untyped.Outline `json:"plan"`
}

type bar struct {
	Text *string `json:"text"`
	Cut  bool    `json:"cut,omitzero"`
	// Label is that of the record which the value refers to.
	Label string `json:"label,omitempty"`
	Count int64  `json:"count"`
	Value string `json:"value"`
	// Where selects the group's records. It is empty for a value that is too long for a URL.
	Where []string `json:"where"`
}

type subtotal struct {
	Groups int    `json:"groups"`
	Count  int64  `json:"count"`
	Value  string `json:"value"`
}

func (s *server) groups(ctx context.Context, r *request) (*chart, error) {
	e, spec, err := r.query()
	if err != nil {
		return nil, err
	}
	wanted, err := r.chartRequest()
	if err != nil {
		return nil, err
	}
	c := &chart{By: wanted.By, Sum: wanted.Sum, Order: "largest"}
	if wanted.Period != "" {
		c.Order = "time"
	}
	c.Plan, err = e.Outline(query.Spec{Conds: spec.Conds, Counting: true})
	if err != nil {
		return nil, err
	}
	r.progress.expect(ctx, s.db, e.Name)
	result, err := wanted.Run(ctx, e, spec.Conds)
	if err != nil {
		return nil, err
	}
	c.Distinct = result.Total.Groups
	c.Total = subtotal(result.Total)
	if result.Rest.Groups > 0 {
		c.Rest = new(subtotal(result.Rest))
	}
	for _, g := range result.Bars {
		c.Groups = append(c.Groups, newBar(result, g))
	}
	return c, c.addLabels(ctx, r.catalog, e, result)
}

// addLabels names the groups of a ref field, which may be that of a related record.
func (c *chart) addLabels(ctx context.Context, all untyped.Catalog, e *untyped.Entity, result rollup.Chart) error {
	path, err := e.Related().Resolve(c.By)
	if err != nil {
		return err
	}
	refs := e.Refs
	if len(path.Hops) > 0 {
		refs = path.Hops[len(path.Hops)-1].To.Schema.Refs
	}
	ref := slices.IndexFunc(refs, func(ref catalog.Ref) bool { return ref.Field == path.Field.Name })
	if ref < 0 {
		return nil
	}
	keys := make([][]byte, len(result.Bars))
	for i, g := range result.Bars {
		keys[i], err = doc.AppendTuple(nil, result.Type, g.Group)
		if err != nil {
			return err
		}
	}
	links, err := linksTo(ctx, all, refs[ref].Entity, keys)
	for i, l := range links {
		c.Groups[i].Label = l.Label
	}
	return err
}

func (r *request) chartRequest() (_ rollup.ChartRequest, err error) {
	wanted := rollup.ChartRequest{
		By:        r.params.Get("by"),
		Sum:       r.params.Get("sum"),
		Period:    rollup.Period(r.params.Get("period")),
		MaxGroups: maxGroups,
	}
	if wanted.By == "" {
		return wanted, errs.New(errs.ErrInvalid, "the parameter by is missing: name a field to group by")
	}
	wanted.Zone, err = time.LoadLocation(r.params.Get("zone"))
	if err != nil {
		return wanted, errs.New(errs.ErrInvalid, "the time zone %.100q is unknown", r.params.Get("zone"))
	}
	wanted.Top, err = r.number("top", usualTop, maxTop)
	return wanted, err
}

func newBar(result rollup.Chart, g rollup.Bar) bar {
	b := bar{Text: &g.Period, Count: g.Count, Value: g.Value, Where: g.Where}
	if g.Period != "" {
		return b
	}
	c := newCell(result.Type, g.Group, maxCell)
	b.Text = c.Text
	b.Cut = c.Cut
	if c.Cut {
		b.Where = nil
	}
	return b
}

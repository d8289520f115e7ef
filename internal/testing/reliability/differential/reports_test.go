package differential

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

func callSelect[R, T any](ctx context.Context, built mapper.Query[T], _ query) ([]string, error) {
	results, err := mapper.Select[R](ctx, built)
	rows := make([]string, len(results))
	for i, r := range results {
		rows[i] = rowOf(r)
	}
	return rows, err
}

// projection selects an R from each order, which in SQL is the row r.
func projection[R any](columns string) call[order] {
	return call[order]{
		name: fmt.Sprintf("Select[%T]", *new(R)),
		got:  callSelect[R, order],
		sql:  func(q query) string { return q.sql(columns) },
	}
}

// report selects an R from each group. groupBy numbers the columns that are not aggregates.
func report[R any](columns, groupBy string) call[order] {
	c := projection[R](columns)
	c.sql = func(q query) string {
		sql := fmt.Sprintf("SELECT %s FROM (%s) r", columns, q.sql("r.*"))
		if groupBy == "" {
			return sql
		}
		return fmt.Sprintf("%s GROUP BY %s ORDER BY %[2]s", sql, groupBy)
	}
	return c
}

// inLowerCase is for groups by a folded field, which may show any of its spellings.
func inLowerCase(c call[order]) call[order] {
	got := c.got
	c.got = func(ctx context.Context, built mapper.Query[order], q query) ([]string, error) {
		rows, err := got(ctx, built, q)
		for i := range rows {
			rows[i] = strings.ToLower(rows[i])
		}
		return rows, err
	}
	return c
}

// Results with few fields are often covered by an index.
type (
	shopOnly   struct{ Shop int64 }
	keyAndNote struct {
		ID   int64
		Note *string
	}
	manyFields struct {
		Name    string
		Total   decimal.Decimal
		Created time.Time
		Weight  float64
		Tags    []string
	}
	throughPaths struct {
		ID      int64
		Country *string `kv:"from=Customer.Country"`
		Rank    *int64  `kv:"from=Customer.Team.Rank"`
		Env     *string `kv:"from=Labels.env"`
	}

	countOnly struct {
		Orders int `kv:"count"`
	}
	ofScores struct {
		Sum int64    `kv:"sum=Score"`
		Avg *float64 `kv:"avg=Score"`
		Min *int64   `kv:"min=Score"`
		Max *int64   `kv:"max=Score"`
	}
	byStatus struct {
		Status string
		Orders int   `kv:"count"`
		Keys   int64 `kv:"sum=ID"`
	}
	byScore struct {
		Score *int64
		Shops int64 `kv:"sum=Shop"`
	}
	byScoreOrZero struct {
		Score  int64
		Orders int `kv:"count"`
	}
	byName struct {
		Name   string
		Orders int `kv:"count"`
	}
	byTotal struct {
		Total decimal.Decimal
		Last  *time.Time `kv:"max=Created"`
	}
	byPaidAndNote struct {
		Paid   bool
		Note   *string
		Total  decimal.Decimal  `kv:"sum=Total"`
		Mean   *float64         `kv:"avg=Total"`
		Least  *decimal.Decimal `kv:"min=Total"`
		Weight float64          `kv:"sum=Weight"`
		Code   *string          `kv:"max=Code"`
	}
	byCountry struct {
		Country *string         `kv:"from=Customer.Country"`
		Orders  int             `kv:"count"`
		Total   decimal.Decimal `kv:"sum=Total"`
		Tiers   int64           `kv:"sum=Customer.Tier"`
	}
	byLabelAndTeam struct {
		Env    *string  `kv:"from=Labels.env"`
		Team   *string  `kv:"from=Customer.Team.Name"`
		Weight *float64 `kv:"avg=Weight"`
		Least  *string  `kv:"min=Customer.Labels.env"`
	}
)

// selectCalls are the projections and reports of orders.
func selectCalls() []call[order] {
	paths := map[string]string{}
	for _, f := range orderEntity.paths {
		paths[f.path] = f.of("r")
	}
	list := func(columns ...string) string { return strings.Join(columns, ", ") }
	return []call[order]{
		projection[shopOnly]("Shop"),
		projection[keyAndNote]("ID, Note"),
		projection[manyFields]("Name, Total, Created, Weight, Tags"),
		projection[throughPaths](list("ID", paths["Customer.Country"], paths["Customer.Team.Rank"], paths["Labels.env"])),
		report[countOnly]("count(*)", ""),
		report[ofScores]("coalesce(sum(Score), 0), avg(Score), min(Score), max(Score)", ""),
		report[byStatus]("Status, count(*), sum(ID)", "1"),
		report[byScore]("Score, sum(Shop)", "1"),
		report[byScoreOrZero]("coalesce(Score, 0), count(*)", "1"),
		inLowerCase(report[byName]("lower(Name), count(*)", "1")),
		report[byTotal]("Total, max(Created)", "1"),
		report[byPaidAndNote]("Paid, Note, sum(Total), sum(Total) / (100.0 * count(*)), min(Total), sum(Weight), max(Code)", "1, 2"),
		report[byCountry](list(paths["Customer.Country"], "count(*), sum(Total)", "coalesce(sum("+paths["Customer.Tier"]+"), 0)"), "1"),
		report[byLabelAndTeam](list(paths["Labels.env"], paths["Customer.Team.Name"], "avg(Weight)",
			"min("+paths["Customer.Labels.env"]+")"), "1, 2"),
	}
}

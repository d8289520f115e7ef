package mappersuite_test

import (
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestACursorServesAQueryWhoseConditionsHaveChanged(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		users := qUsers(t, db, 12)
		oslo := mapper.Eq("City", "Oslo")
		cursor := qPage(t, users.Where(oslo, mapper.Le("Age", 10)).OrderBy("-Age"), "", 2, 10, 7)
		qPage(t, users.Where(oslo, mapper.Le("Age", 11)).OrderBy("-Age"), cursor, 2, 4, 1)
		qPage(t, users.Where(mapper.Le("Age", 10), oslo).OrderBy("-Age"), cursor, 2, 4, 1)
		qPage(t, users.Where().OrderBy("-Age"), cursor, 2, 6, 5)
	})
}

func TestACursorIsTheSamePositionUnderEveryPlan(t *testing.T) {
	_, db := qMock(t)
	users := qUsers(t, db, 12)
	conds := []mapper.Cond{
		mapper.And(), mapper.Eq("City", "Oslo"), mapper.In("City", "Brno", "Prague"), mapper.Gt("City", "C"), mapper.Eq("Email", "u5"),
		mapper.And(mapper.Eq("City", "Oslo"), mapper.Eq("Age", 4)), mapper.Eq("Score", -5), mapper.Contains("Tags", "t1"), mapper.Gt("ID", 6),
		mapper.Or(mapper.Eq("City", "Oslo"), mapper.Eq("Score", -5)),
	}
	for _, order := range [][]string{nil, {"-ID"}, {"City"}, {"City", "Age"}, {"-City", "-Age"}, {"Age", "City"}, {"-City", "Age"}, {"Email"}, {"-Score"}} {
		everyone := users.Where().OrderBy(order...)
		all, err := everyone.List(t.Context())
		ok(t, err)
		for n := 1; n < len(all); n++ {
			_, cursor, err := everyone.Page(t.Context(), "", n)
			ok(t, err)
			for _, cond := range conds {
				q := everyone.Where(cond)
				results, err := q.List(t.Context())
				ok(t, err)
				want := slices.DeleteFunc(qIDs(results), func(id int) bool { return slices.Contains(qIDs(all[:n]), id) })
				page, _, err := q.Page(t.Context(), cursor, len(all))
				ok(t, err)
				if !slices.Equal(qIDs(page), want) {
					t.Errorf("%s, by %v after %d: got %v, want %v", q.Explain(), order, all[n-1].ID, qIDs(page), want)
				}
			}
		}
	}
}

func TestACursorThatIsTiedToItsConditionsStillServesThem(t *testing.T) {
	const fromFirstRelease = "jSIdDPOXh5QVBxUH"
	_, db := qMock(t)
	q := qUsers(t, db, 12).Where(mapper.Eq("City", "Oslo"), mapper.Le("Age", 10)).OrderBy("-Age")
	qPage(t, q, fromFirstRelease, 2, 4, 1)
}

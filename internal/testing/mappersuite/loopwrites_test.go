package mappersuite_test

import (
	"context"
	"errors"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestALoopThatWritesInBatchesMeetsEachRecordOnce(t *testing.T) {
	const n = 700
	for name, c := range map[string]struct {
		tag   string
		conds []mapper.Cond
		order []string
		step  int
	}{
		"a range":        {"index", []mapper.Cond{mapper.Gt("Rank", 0)}, nil, 1000},
		"a unique range": {"unique", []mapper.Cond{mapper.Gt("Rank", 0)}, nil, 1000},
		"backwards":      {"index", nil, []string{"-Rank"}, -1000},
		"two ranges":     {"index", []mapper.Cond{mapper.Or(mapper.Lt("Rank", 900), mapper.Gt("Rank", 950))}, nil, 1000},
		"listed values":  {"unique", []mapper.Cond{mapper.In("Rank", qRange(1, 2000))}, nil, 1000},
		"two indexes":    {"index", []mapper.Cond{mapper.Or(mapper.Lt("Rank", 900), mapper.Eq("Body", "moved"))}, nil, 1000},
	} {
		t.Run(name, func(t *testing.T) {
			_, db := qMock(t)
			items := register[qItem, int](t, db, mapper.Tag("Rank", c.tag), mapper.Tag("Body", "index"))
			qImport(t, items, n, func(i int) *qItem { return &qItem{ID: i + 1, Rank: i + 1} })
			met := map[int]bool{}
			var batch []*qItem
			for item, err := range items.Where(c.conds...).OrderBy(c.order...).All(t.Context()) {
				ok(t, err)
				if met[item.ID] {
					t.Fatalf("met item %d again", item.ID)
				}
				met[item.ID] = true
				item.Rank += c.step
				item.Body = "moved"
				batch = append(batch, item)
				if len(batch) == 300 {
					ok(t, items.Put(t.Context(), batch...))
					batch = nil
				}
			}
			qEqual(t, len(met), n)
		})
	}
}

func TestALoopStillMeetsRecordsThatWereWrittenAheadOfIt(t *testing.T) {
	const n = 700
	_, db := qMock(t)
	items := register[qItem, int](t, db, mapper.Tag("Rank", "index"))
	qImport(t, items, n, func(i int) *qItem { return &qItem{ID: i + 1, Rank: i + 1} })
	met := map[int]int{}
	for item, err := range items.Where(mapper.Gt("Rank", 0)).All(t.Context()) {
		ok(t, err)
		met[item.ID]++
		if item.ID != 1 {
			continue
		}
		ok(t, items.Put(t.Context(), &qItem{ID: 5, Rank: 5000}, &qItem{ID: 500, Rank: 5000}, &qItem{ID: 501, Rank: 501, Body: "x"}))
		fails(t, db.Update(t.Context(), func(ctx context.Context) error {
			return errors.Join(items.Put(ctx, &qItem{ID: 600, Rank: 1}), items.Put(ctx, &qItem{ID: 600, Rank: 600}), errQUndo)
		}), errQUndo)
	}
	for id := 1; id <= n; id++ {
		if met[id] != 1 {
			t.Errorf("met item %d %d times", id, met[id])
		}
	}
}

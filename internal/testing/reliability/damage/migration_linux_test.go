package damage

import (
	"context"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

func TestAMigrationDoesNotDropHiddenRecords(t *testing.T) {
	steps := []migrate.Step{{Name: "birthday", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old, next *item) error {
			next.Age = old.Age + 1
			return nil
		}, migrate.Tag[item]("_", "entity=notes"))
	}}}
	eachFlip(t, func(t *testing.T, f flipped) {
		must(t, f.Close())
		db, err := mapper.Open(t.Context(), f.url)
		must(t, err)
		defer db.Close()
		wantCorrupt(t, "Run", migrate.Run(t.Context(), db, steps))
	})
}

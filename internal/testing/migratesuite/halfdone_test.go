package migratesuite_test

import (
	"bytes"
	"compress/gzip"
	"context"
	_ "embed"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

// halfDone is a bolt file of format 1, with 150 records of gauge, each at level 12.5.
// The step below was stopped in it after 100.
//
//go:embed testdata/halfdone/format1.bolt.gz
var halfDone []byte

type gauge struct {
	_     struct{} `kv:"entity=gauges"`
	ID    int      `kv:"key"`
	Name  string   `kv:"index"`
	Level float64
}

type narrowGauge struct {
	_     struct{} `kv:"entity=gauges"`
	ID    int      `kv:"key"`
	Name  string
	Level float32
}

func TestConversionBegunInFormat1IsCarriedOn(t *testing.T) {
	unzipped, err := gzip.NewReader(bytes.NewReader(halfDone))
	ok(t, err)
	file, err := io.ReadAll(unzipped)
	ok(t, err)
	path := filepath.Join(t.TempDir(), "gauges.db")
	ok(t, os.WriteFile(path, file, 0o600))
	db, err := mapper.Open(t.Context(), "bolt:"+path)
	ok(t, err)
	defer func() { ok(t, db.Close()) }()

	calls := 0
	ok(t, migrate.Run(t.Context(), db, []migrate.Step{{Name: "narrow", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old *gauge, next *narrowGauge) error {
			calls++
			next.Level = float32(old.Level)
			return nil
		})
	}}}))
	equal(t, calls, 50)
	equal(t, len(list(t, register[narrowGauge, int](t, db), mapper.Eq("Level", 12.5))), 150)
	fails(t, second(mapper.Register[gauge, int](t.Context(), db)), mapper.ErrSchema)
	sound(t, db)
}

package fuzz

import (
	"bytes"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/integrity"
	"github.com/kvmap/kvmap/mock"
)

// FuzzImport requires that what is imported is sound, and can be exported.
func FuzzImport(f *testing.F) {
	exported := must(export(f, (*engine.DB)(newShop(f, 3).db).Core()))
	f.Add(exported, false)
	f.Add([]byte(`[{"email":"a","Tags":["x"],"Born":"2020-01-02T03:04:05+01:00"},{"ID":9,"Score":"NaN","Friend":1}]`), true)
	for _, entity := range oddEntities {
		f.Add([]byte(`{"$kvmap":"export","format":1,"entities":[{"name":"users",`+entity+`}]}
{"$kvmap":"records","entity":"users"}
{"ID":1}
{"$kvmap":"end"}`), false)
	}
	f.Add([]byte("\xff\xfe{\x00}\x00"), true)
	f.Fuzz(func(t *testing.T, input []byte, plain bool) {
		db := core.New(mock.NewStore())
		opts := dump.Options{}
		if plain {
			db = (*engine.DB)(newShop(t, 1).db).Core()
			opts.Entity = "users"
		}
		if _, err := dump.Import(t.Context(), db, bytes.NewReader(input), opts); refused(t, err) {
			return
		}
		findings, err := integrity.Verify(t.Context(), db)
		refused(t, err)
		for _, found := range findings {
			if found.Fault != integrity.DanglingRef {
				t.Fatalf("imported: %v", &found.Error)
			}
		}
		_, err = export(t, db)
		refused(t, err)
	})
}

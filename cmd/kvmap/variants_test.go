package main

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestScriptsOnVariants(t *testing.T) {
	type (
		figure any
		circle struct{ Radius int }
		square struct{ Side int }
		tile   struct {
			_      struct{} `kv:"entity=tiles"`
			ID     int      `kv:"key"`
			Figure figure
		}
	)
	path := filepath.Join(t.TempDir(), "tiles.db")
	db, err := mapper.Open(t.Context(), path, mapper.Variants(map[string]figure{"circle": circle{}, "square": square{}}))
	if err != nil {
		t.Fatal(err)
	}
	err = fill[tile, int](db, []*tile{{ID: 1, Figure: circle{2}}, {ID: 2, Figure: square{3}}})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	runScripts(t, "testdata/variants", "TILES="+path)
}

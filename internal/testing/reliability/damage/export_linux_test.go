package damage

import (
	"io"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func TestHiddenRecordsAreNotLeftOutOfAnExport(t *testing.T) {
	eachFlip(t, func(t *testing.T, f flipped) {
		all, err := untyped.Load(t.Context(), core.New(f.Store))
		must(t, err)
		wantCorrupt(t, "Export", dump.Export(t.Context(), io.Discard, all))
		must(t, dump.Export(t.Context(), io.Discard, all, "tokens"))
	})
}

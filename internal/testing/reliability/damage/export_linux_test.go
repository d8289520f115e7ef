package damage

import (
	"io"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	mapping "github.com/kvmap/kvmap/internal/engine"
)

func TestHiddenRecordsAreNotLeftOutOfAnExport(t *testing.T) {
	eachFlip(t, func(t *testing.T, f flipped) {
		all, err := mapping.New(f.Store).Catalog(t.Context())
		must(t, err)
		wantCorrupt(t, "Export", dump.Export(t.Context(), io.Discard, all))
		must(t, dump.Export(t.Context(), io.Discard, all, "tokens"))
	})
}

package adminclient

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores/memory"
)

func TestABackupIsNamedOnlyIfItArrivesWhole(t *testing.T) {
	p := newProgram(t, memory.New())
	p.withAda(t)
	for name, c := range map[string]struct {
		spoil func([]byte) []byte
		want  error
	}{
		"whole":   {func(b []byte) []byte { return b }, nil},
		"cut":     {func(b []byte) []byte { return b[:len(b)-1] }, errs.ErrUnavailable},
		"garbled": {func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("Prague"), []byte("Plague")) }, errs.ErrCorrupt},
	} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer := httptest.NewRecorder()
				p.handler.ServeHTTP(answer, r)
				_, _ = w.Write(c.spoil(answer.Body.Bytes()))
			}))
			dir := t.TempDir()
			err := client.Backup(t.Context(), filepath.Join(dir, "monday.db"), func(string, int, int) {})
			if !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			files, err := os.ReadDir(dir)
			check(t, err)
			if kept := len(files) > 0; kept != (c.want == nil) {
				t.Errorf("the folder has %v", files)
			}
		})
	}
}

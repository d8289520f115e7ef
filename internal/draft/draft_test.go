package draft

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
)

func TestAFileThatAppearsMeanwhileIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	err := Write(path, func(draft string) error {
		return errors.Join(os.WriteFile(draft, []byte("ours"), 0o600), os.WriteFile(path, []byte("theirs"), 0o600))
	})
	if !errors.Is(err, errs.ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
	content, err := os.ReadFile(path)
	if err != nil || string(content) != "theirs" {
		t.Errorf("the file has %q (%v)", content, err)
	}
	if left := Left(path); len(left) > 0 {
		t.Errorf("drafts are left: %v", left)
	}
}

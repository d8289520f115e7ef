package main

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestRecordsOutliveTheirFirstKey(t *testing.T) {
	const want = "encrypted: 2 patients, and Ada is number 1\n" +
		"with the new key alone: 22 patients, and Ada is number 1\n" +
		"the old key is refused: patients"
	var out strings.Builder
	if err := run(t.Context(), &out, filepath.Join(t.TempDir(), "clinic.db")); err != nil || !strings.HasPrefix(out.String(), want) {
		t.Errorf("got error %v and\n%swant\n%s", err, &out, want)
	}
}

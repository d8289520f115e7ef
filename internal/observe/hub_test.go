package observe

import (
	"errors"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
)

func captureDefault(t *testing.T) *strings.Builder {
	var lines strings.Builder
	log.SetOutput(&lines) // where slog's default writes
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	return &lines
}

func TestLastingFailureDoesNotFloodTheDefaultLogger(t *testing.T) {
	lines := captureDefault(t)
	hub := new(Hub)
	for range 3 {
		hub.Fail("sweep", "", "nothing was deleted", errors.New("disk full"))
	}
	if strings.Count(lines.String(), "disk full") != 1 {
		t.Fatal(lines)
	}
}

func TestWarningNamesTheRecordOnlyWithoutALogger(t *testing.T) {
	byDefault := captureDefault(t)
	cause := errs.InRecord("pets", "secret", errs.ErrInvalid)
	var lines strings.Builder
	hub := &Hub{Logger: &Logger{To: slog.New(slog.NewTextHandler(&lines, nil))}}
	hub.Warn(t.Context(), "register", "pets", "old forms", cause)
	if got := lines.String(); !strings.Contains(got, "entity=pets") || strings.Contains(got, "secret") || byDefault.Len() > 0 {
		t.Fatal(got, byDefault)
	}
	(*Hub)(nil).Warn(t.Context(), "register", "pets", "old forms", cause)
	if !strings.Contains(byDefault.String(), "secret") {
		t.Fatal(byDefault)
	}
}

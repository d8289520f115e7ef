package api

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestChangesComeAsTheyHappenAndResume(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		follow := func(cursor string) func() changeLine {
			stream := s.open(http.MethodGet, at("changes", "entity", "orders", "cursor", cursor), nil)
			equal(t, result[changeLine](t, stream.next()).Change, nil)
			return func() changeLine { return result[changeLine](t, stream.next()) }
		}
		next := follow("")
		rec := get[record](s.client, "record", "entity", "orders", "key", "1")
		result[record](t, s.submit(http.MethodPatch, rec.path(), rec.Revision, "Status", "lost").last())
		update := next()
		field := fieldChange{Name: "Status", Old: &cell{Text: new("new")}, New: &cell{Text: new("lost")}}
		equal(t, update.Change, &change{Op: "update", Key: "1", Label: "lost", Fields: []fieldChange{field}})

		check(t, s.orders.Delete(t.Context(), 2))
		removal := next()
		equal(t, removal.Change.Op, "delete")
		equal(t, removal.Change.Fields[0], fieldChange{Name: "ID", Old: &cell{Text: new("2")}})
		equal(t, follow(update.Cursor)(), removal)
		equal(t, follow("oldest")().Change.Op, "insert")

		stream := s.open(http.MethodGet, at("changes", "entity", "orders", "cursor", "nonsense"), nil)
		stream.next()
		stream.fails("invalid")
	})
}

// recorded serves a request until it ends, or for some time, and returns the lines of its response.
func recorded(t *testing.T, h http.Handler, method, path string, patience time.Duration) []string {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, method, path, nil))
	return strings.Split(strings.TrimSpace(w.Body.String()), "\n")
}

// inBubble runs a test in fake time, on a store of 3,000 orders whose scans each take some time.
func inBubble(t *testing.T, scanTime time.Duration, test func(t *testing.T, h http.Handler, db *mapper.DB)) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		db := onStore(t, store)
		fillShop(t, db, 3000)
		store.On(mock.Scan).In("orders").Always().Delay(scanTime)
		test(t, New(db, false), db)
	})
}

func TestAQuietStreamIsKeptAlive(t *testing.T) {
	inBubble(t, time.Millisecond, func(t *testing.T, h http.Handler, _ *mapper.DB) {
		sent := recorded(t, h, http.MethodGet, at("changes", "entity", "orders"), 25*time.Second)
		contains(t, sent[0], `{"cursor":"`)
		equal(t, sent[1:3], []string{sent[0], sent[0]})
	})
}

var slowRequests = []struct{ method, path, result string }{
	{http.MethodGet, at("rows", "entity", "orders", "order", "Total"), `"rows":[{"key":"1"`},
	{http.MethodGet, at("count", "entity", "orders", "where", "Items>0"), `{"count":3000}`},
	{http.MethodGet, at("groups", "entity", "orders", "by", "Items"), `"distinct":9`},
	{http.MethodPost, at("verify"), `{"problems":[]`},
	{http.MethodPost, at("backup"), `{"file":`},
}

func TestSlowWorkReportsProgress(t *testing.T) {
	inBubble(t, 250*time.Millisecond, func(t *testing.T, h http.Handler, _ *mapper.DB) {
		for _, r := range slowRequests {
			sent := recorded(t, h, r.method, r.path, time.Hour)
			n := slices.IndexFunc(sent, func(line string) bool { return !strings.HasPrefix(line, `{"progress"`) })
			contains(t, sent[n], r.result)
			if n < 2 {
				t.Fatalf("%s reported progress %d times", r.path, n)
			}
			first := result[progressLine](t, []byte(sent[0])).Progress
			last := result[progressLine](t, []byte(sent[n-1])).Progress
			if r.method == http.MethodGet {
				equal(t, last.Total, 3000)
			} else if last.Read <= first.Read {
				t.Errorf("%s went from %+v to %+v", r.path, first, last)
			}
		}
	})
}

func TestWorkStopsWhenItsClientLeaves(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	inBubble(t, time.Hour, func(t *testing.T, h http.Handler, _ *mapper.DB) {
		for _, r := range slowRequests {
			start := time.Now()
			sent := recorded(t, h, r.method, r.path, time.Second)
			contains(t, sent[len(sent)-1], "canceled")
			equal(t, time.Since(start), time.Second)
		}
		sent := recorded(t, h, http.MethodGet, slowRequests[0].path, time.Hour)
		contains(t, sent[len(sent)-1], `limit of 5m0s: narrow it, or use the command line","kind":"timeout"`)
	})
	requireEmpty(t, temporary)
}

func requireEmpty(t *testing.T, dir string) {
	t.Helper()
	left, err := os.ReadDir(dir)
	check(t, err)
	equal(t, len(left), 0)
}

func TestOneVerifyOrBackupRunsAtATime(t *testing.T) {
	inBubble(t, time.Hour, func(t *testing.T, h http.Handler, db *mapper.DB) {
		go recorded(t, New(db, true), http.MethodPost, at("verify"), time.Second)
		synctest.Wait()
		contains(t, recorded(t, h, http.MethodPost, at("backup"), time.Second)[0], `"kind":"busy"`)
		time.Sleep(2 * time.Second)
		contains(t, recorded(t, h, http.MethodPost, at("verify"), time.Second)[0], `{"progress"`)
	})
}

func TestVerifyListsDamage(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		s := newShop(t, db)
		verify := func() verdict { return result[verdict](t, s.open(http.MethodPost, at("verify"), nil).last()) }
		sound := verify()
		equal(t, len(sound.Problems)+len(sound.Failures), 0)
		if scans := int64(4*100 + 4*5); sound.Read < scans { // of the records twice, and of two indexes
			t.Errorf("read %d entries, want at least %d", sound.Read, scans)
		}
		damage(t, db, "orders", 7)
		found := verify().Problems[0]
		found.Message = ""
		equal(t, found, problem{Kind: "bad record", Entity: "orders", Key: "7", Damage: true})
		s.open(http.MethodPost, at("backup"), nil).fails("damaged")
	})
}

func TestABackupBesideAWriterOpensAndLeavesNoFile(t *testing.T) {
	onEachStore(t, func(t *testing.T, db *mapper.DB) {
		path := filepath.Join(t.TempDir(), "backup.db")
		temporary := t.TempDir()
		t.Setenv("TMPDIR", temporary)
		s := newShop(t, db)
		s.keepWriting(t)

		response := s.open(http.MethodPost, at("backup"), nil)
		announced := result[fileLine](t, response.next())
		content, err := io.ReadAll(response)
		check(t, err)
		equal(t, int64(len(content)), announced.File.Size)
		requireEmpty(t, temporary)

		check(t, os.WriteFile(path, content, 0o600))
		restored := onFile(t, path)
		problems, err := restored.Verify(t.Context())
		check(t, err)
		equal(t, len(problems), 0)
		equal(t, get[count](serve(t, restored, false), "count", "entity", "orders").Count, 100)
	})
}

package adminclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/memory"
)

type user struct {
	_    struct{} `kv:"entity=users,changes"`
	ID   int64    `kv:"key,auto"`
	City string   `kv:"index"`
}

// withAda registers the users, and writes the first.
func (p program) withAda(t *testing.T) *mapper.Collection[user, int64] {
	t.Helper()
	users, err := mapper.Register[user, int64](t.Context(), p.db)
	check(t, err)
	check(t, users.Put(t.Context(), &user{City: "Prague"}))
	return users
}

var moveAda = edit.Request{Op: edit.Set, Entity: "users", Keys: []string{"1"}, Fields: []string{"City=Brno"}}

func TestTheProgramsCacheHooksAndWatchersSeeAWrite(t *testing.T) {
	ctx := t.Context()
	p := newProgram(t, memory.New(), mapper.Cache(1<<20, 0))
	users := p.withAda(t)
	for p.db.CacheStats().Hits == 0 {
		_, err := users.Get(ctx, 1)
		check(t, err)
	}
	hooked := make(chan string, 1)
	users.OnWrite(func(ctx context.Context, old, next *user) error {
		mapper.AfterCommit(ctx, func() { hooked <- old.City + " to " + next.City })
		return nil
	})
	cursor, err := users.Position(ctx)
	check(t, err)

	_, err = Do(ctx, connect(t, p.handler), adminwire.Edit, moveAda)
	check(t, err)

	if ada, err := users.Get(ctx, 1); err != nil || ada.City != "Brno" {
		t.Errorf("the program reads %+v, %v", ada, err)
	}
	if len(hooked) != 1 || <-hooked != "Prague to Brno" {
		t.Error("the hook did not see the change")
	}
	for change, err := range users.Watch(ctx, cursor) {
		if err != nil || change.New.City != "Brno" {
			t.Errorf("the watcher got %+v, %v", change, err)
		}
		break
	}
}

func TestAHookCanRefuseAWrite(t *testing.T) {
	p := newProgram(t, memory.New())
	users := p.withAda(t)
	users.OnWrite(func(context.Context, *user, *user) error { return fmt.Errorf("%w: nobody moves", mapper.ErrConflict) })
	_, err := Do(t.Context(), connect(t, p.handler), adminwire.Edit, moveAda)
	if !errors.Is(err, errs.ErrConflict) || errors.Is(err, errs.ErrInvalid) || !strings.Contains(err.Error(), "nobody moves") {
		t.Errorf("got %v", err)
	}
	if ada, err := users.Get(t.Context(), 1); err != nil || ada.City != "Prague" {
		t.Errorf("the program reads %+v, %v", ada, err)
	}
}

func TestWritesAreOffByDefault(t *testing.T) {
	ctx := t.Context()
	p := newProgram(t, memory.New())
	users := p.withAda(t)
	handler, err := admin.Handler(p.db, admin.Config{Token: "a-secret-of-some-length"})
	check(t, err)
	client := connect(t, handler)
	_, editErr := Do(ctx, client, adminwire.Edit, moveAda)
	_, keyErr := Do(ctx, client, adminwire.SetKey, edit.KeyRequest{Map: "m", Key: "k", Create: true})
	_, indexErr := Do(ctx, client, adminwire.Reindex, edit.ReindexRequest{})
	for _, err := range []error{editErr, keyErr, indexErr} {
		if !errors.Is(err, adminwire.ErrNoWrites) {
			t.Errorf("got %v", err)
		}
	}
	if ada, err := users.Get(ctx, 1); err != nil || ada.City != "Prague" {
		t.Errorf("the program reads %+v, %v", ada, err)
	}
}

func TestAWriteWhoseAnswerIsLostIsNotSentAgain(t *testing.T) {
	losses := map[string]func(http.ResponseWriter){
		"the connection breaks": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
		"a proxy gives up":      func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
		"the answer is empty":   func(w http.ResponseWriter) { w.Header().Set("Content-Type", adminwire.ContentType) },
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			p := newProgram(t, memory.New())
			users := p.withAda(t)
			client := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if !strings.HasSuffix(r.URL.Path, adminwire.Edit.Name) {
					p.handler.ServeHTTP(w, r)
					return
				}
				p.handler.ServeHTTP(httptest.NewRecorder(), r)
				lose(w)
			}))
			openStore(t, client) // a transport retries only on a connection that it has used before
			_, err := Do(t.Context(), client, adminwire.Edit, edit.Request{Op: edit.Put, Entity: "users", Record: `{"City": "Oslo"}`})
			if !errors.Is(err, errs.ErrUnknownOutcome) || errors.Is(err, errs.ErrUnavailable) {
				t.Errorf("got %v", err)
			}
			if n, err := users.Where().Count(t.Context()); n != 2 {
				t.Errorf("there are %d users, %v", n, err)
			}
		})
	}
}

func TestAWriteThatReachesNobodyIsUnavailable(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	client, err := New(server.URL, "a-secret-of-some-length", false)
	check(t, err)
	if _, err := Do(t.Context(), client, adminwire.Edit, moveAda); !errors.Is(err, errs.ErrUnavailable) || errors.Is(err, errs.ErrUnknownOutcome) {
		t.Errorf("got %v", err)
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	var requests atomic.Int32
	client := connect(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	if _, err := client.Open(t.Context()); !errors.Is(err, errs.ErrInvalid) || requests.Load() != 1 {
		t.Errorf("got %v after %d requests", err, requests.Load())
	}
}

func TestAURLThatWouldShowASecretIsRefused(t *testing.T) {
	for url, allowed := range map[string]bool{
		"http://localhost:8080/admin":        true,
		"HTTP://127.0.0.1/admin/":            true,
		"http://[::1]:8080":                  true,
		"https://app.example/admin":          true,
		"http://app.example/admin":           false,
		"HTTP://app.example/admin":           false,
		"http://localhost.app.example":       false,
		"https://me:hunter2@app.example":     false,
		"https://app.example/?token=hunter2": false,
		"http://127.0.0.1:80/#token=hunter2": false,
		"https://app.example:hunter2":        false,
		"http:admin":                         false,
	} {
		_, err := New(url, "hunter2", false) // which makes no request
		if (err == nil) != allowed || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %v", url, err)
		}
	}
	if _, err := New("http://app.example/admin", "hunter2", true); err != nil {
		t.Errorf("when asked for, got %v", err)
	}
}

func TestHTTPSNeedsATrustedCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(newProgram(t, memory.New()).handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	client, err := New(server.URL, "a-secret-of-some-length", false)
	check(t, err)
	defer client.Close()
	if _, err := client.OpenLive(t.Context()); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("got %v", err)
	}
	client.transport = server.Client().Transport.(*http.Transport)
	_, err = client.OpenLive(t.Context())
	check(t, err)
}

// readAdaAcrossAMigration opens the store, lets the program rename a field, and then reads the first user.
func readAdaAcrossAMigration(t *testing.T, local stores.Store) (string, error) {
	t.Helper()
	ctx := t.Context()
	p := newProgram(t, local)
	p.withAda(t)
	all, err := untyped.Load(ctx, core.New(openStore(t, connect(t, p.handler))))
	check(t, err)
	check(t, migrate.Run(ctx, p.db, []migrate.Step{{Name: "towns", Run: func(ctx context.Context, m *migrate.Migration) error {
		return m.RenameField(ctx, "users", "City", "Town")
	}}}))
	users, err := all.Find("users")
	check(t, err)
	var documents string
	err = users.Each(ctx, func(d untyped.Document) error {
		documents += string(d.Value)
		return nil
	})
	return documents, err
}

func TestAMigrationDoesNotDisturbAReader(t *testing.T) {
	if got, err := readAdaAcrossAMigration(t, memory.New()); err != nil || !strings.Contains(got, "City") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWithoutSnapshotsAMigrationStopsAReader(t *testing.T) {
	if got, err := readAdaAcrossAMigration(t, withoutSnapshots{memory.New()}); !errors.Is(err, errs.ErrSchema) {
		t.Errorf("got %q, %v", got, err)
	}
}

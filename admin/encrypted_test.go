package admin_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

func TestACursorOfAnEncryptedEntityShowsNoValue(t *testing.T) {
	type patient struct {
		_    struct{} `kv:"entity=patients,encrypt"`
		ID   int      `kv:"key,auto"`
		Name string
	}
	ctx := t.Context()
	db, err := mapper.Open(ctx, "mem:", mapper.EncryptionKeys([]byte("0123456789abcdefghijklmnopqrstuv")))
	check(t, err)
	defer db.Close()
	patients, err := mapper.Register[patient, int](ctx, db)
	check(t, err)
	check(t, patients.Put(ctx, &patient{Name: "xyzzy 1"}, &patient{Name: "xyzzy 2"}, &patient{Name: "xyzzy 3"}))
	handler, err := admin.Handler(db, admin.Config{Token: token})
	check(t, err)
	server := httptest.NewServer(handler)
	defer server.Close()

	var page struct{ Next, Prev string }
	for range 2 { // the second page has a cursor in each direction
		got := fetch(t, http.MethodGet, server.URL+"/api/rows?entity=patients&order=Name&limit=1&cursor="+page.Next, "Authorization", "Bearer "+token)
		lines := strings.Split(strings.TrimSpace(got.body), "\n")
		check(t, json.Unmarshal([]byte(lines[len(lines)-1]), &page))
	}
	for _, cursor := range []string{page.Next, page.Prev} {
		if cursor == "" {
			t.Fatalf("a cursor is missing: %+v", page)
		}
		raw, err := base64.RawURLEncoding.DecodeString(cursor[1:]) // after the mark of its direction
		check(t, err)
		if strings.Contains(string(raw), "xyzzy") {
			t.Errorf("the cursor has a name in clear: %q", raw)
		}
	}
}

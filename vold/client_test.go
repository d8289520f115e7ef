package vold_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

var web = vold.Entry{Key: vold.Key{Scope: "/prod/", Type: "http", Name: "web"}, Values: []string{"a"}}

func gets(t *testing.T, client *vold.Client, key vold.Key, want ...vold.Entry) {
	t.Helper()
	if got, err := client.Get(t.Context(), key); err != nil || len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Errorf("got %q and error %v, want %q", got, err, want)
	}
}

func refused(t *testing.T, err error, status int, cause string) {
	t.Helper()
	if refusal, ok := errors.AsType[*vold.Error](err); !ok || refusal.Status != status || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want status %d and %q", err, status, cause)
	}
}

func TestTheClientPutsRefreshesAndDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _, _ := serve(newCaller(t, mock.NewStore(), vold.Config{Token: token}))
		other := *client
		other.Source = "host/2"
		odd := vold.Entry{Key: vold.Key{Scope: "/a b+%/", Type: "t:/", Name: "n/&=#%41"}, Values: []string{"", "<\r\n>"}}
		ok(t, client.Put(t.Context(), web, odd))
		time.Sleep(time.Minute)
		ok(t, client.Refresh(t.Context(), odd.Key))
		time.Sleep(time.Minute)
		gets(t, client, web.Key)
		ok(t, other.Delete(t.Context(), odd.Key))
		gets(t, client, odd.Key, odd)
		ok(t, client.Delete(t.Context(), odd.Key))
		gets(t, client, odd.Key)

		other.URL += "/prod"
		ok(t, other.Put(t.Context(), vold.Entry{Key: vold.Key{Type: "http", Name: "web"}, Values: web.Values}))
		gets(t, &other, vold.Key{Scope: "eu", Type: "http", Name: "w..."}, web)
	})
}

func TestKeepOutlastsAnOutageAndWithdrawsItsKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		store := mock.NewStore()
		client, _, _ := serve(newCaller(t, store, vold.Config{Token: token, Lifetime: 6 * time.Second}))
		client.Logger = slog.New(slog.NewTextHandler(&log, nil))
		ctx, cancel := context.WithCancel(t.Context())
		kept := make(chan error)
		go func() { kept <- client.Keep(ctx, web) }()
		for range 30 {
			time.Sleep(time.Second)
			gets(t, client, web.Key, web)
		}
		outage := store.On(mock.Commit).Always().Fail(nil)
		time.Sleep(time.Minute)
		outage.Remove()
		time.Sleep(2 * time.Second)
		gets(t, client, web.Key, web)
		cancel()
		ok(t, <-kept)
		gets(t, client, web.Key)
		if !strings.Contains(log.String(), "the store failed") {
			t.Errorf("the log is %q", &log)
		}
	})
}

func TestTheClientReportsRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _, _ := serve(newCaller(t, mock.NewStore(), vold.Config{Token: token}))
		refused(t, client.Put(t.Context(), vold.Entry{Key: web.Key}), http.StatusBadRequest, "key /prod/http:web: the key has no values")
		refused(t, client.Put(t.Context(), vold.Entry{Key: web.Key, Values: []string{"\xff"}}), http.StatusBadRequest, "not UTF-8")
		client.Token = "wrong"
		refused(t, client.Keep(t.Context(), web), http.StatusUnauthorized, "token")
		client.Token = token + "\n"
		brief, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := client.Keep(brief, web); brief.Err() != nil || err == nil || strings.Contains(err.Error(), token) {
			t.Errorf("with a token that cannot be sent, got %v", err)
		}
		client.URL = "localhost:8080"
		if err := client.Keep(t.Context(), web); err == nil || !strings.Contains(err.Error(), "like http://localhost:8080") {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheClientTakesNoRedirectForSuccess(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/elsewhere", http.StatusFound))
	defer server.Close()
	refused(t, (&vold.Client{URL: server.URL}).Put(t.Context(), web), http.StatusFound, "Found")
}

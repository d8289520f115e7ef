package vold_test

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

func TestABadRequestNamesItsCauseAndChangesNothing(t *testing.T) {
	store := mock.NewStore()
	c := newCaller(t, store, vold.Config{})
	json := c.inJSON()
	x := strings.Repeat
	const put = "PUT /?good=1"
	store.ResetCalls()
	for _, bad := range []struct {
		caller
		request string
		status  int
		cause   string
	}{
		{c, "PUT /scope/key", 400, "names no key"},
		{c, "GET /scope/key", 400, "names no key"},
		{c, "PATCH /?k=v", 405, "PUT, POST, DELETE"},
		{c, put + "&100%=v", 400, "<map><entry><string>100%</string><string>ERROR: invalid URL escape"},
		{json, put + "&k=%zz", 400, `{"key":"k","error":"invalid URL escape`},
		{c, put + "&k=%00", 400, "a value has the character U+0000"},
		{c, put + "&k=%EF%BF%BF", 400, "U+FFFF"},
		{c, put + "&k%1B=v", 400, "the name has the character U+001B"},
		{c, put + "&%01:k=v", 400, "the type has"},
		{c, put + "&%01/k=v", 400, "the source has"},
		{c, "PUT /%ff?k=v", 400, "the scope is not UTF-8"},
		{c.with("TIMESTAMP", "soon"), put, 400, "TIMESTAMP"},
		{c.stamped(1).stamped(2), put, 400, "TIMESTAMP"},

		{c, put + "\nk=v", 400, "Content-Type: application/json"},
		{c, put + "\n ", 400, "LinkedMultiValueMap&gt; is missing"},
		{c, put + "\n<map/>", 400, "in place of"},
		{c, put + "\n<!DOCTYPE a [<!ENTITY b 'c'>]>" + javaBody(""), 400, "DOCTYPE"},
		{c, put + javaBody(javaEntry("k", "v"))[:150], 400, "unexpected EOF"},
		{c, put + javaBody("") + "<more/>", 400, "out of place"},
		{c, put + javaBody("") + "more", 400, "outside"},
		{c, put + javaBody(javaEntry("k", "a<b/>")), 400, "out of place"},
		{c, put + javaBody(javaEntry("k", "&#xD800;")), 400, "surrogate"},
		{c, put + javaBody(javaEntry("k", "&#65;&#56320;")), 400, "surrogate"},
		{c, put + javaBody("<entry><string>k</string><linked-list/></entry>"), 400, "no values"},
		{c, put + javaBody("<entry><string>k</string><linked-list><null/></linked-list></entry>"), 400, "in place of"},

		{json, put + "\n{}", 400, "does not start with ["},
		{json, put + "\n[null]", 400, "null"},
		{json, put + "\n" + `[{"name":"k","value":"v"}]`, 400, "unknown field"},
		{json, put + "\n" + `[{"name":"k"}]`, 400, "no values"},
		{json, put + "\n" + `[{"name":"k","values":[null]}]`, 400, "not a string"},
		{json, put + "\n" + `[{"name":"k","values":["\u0000"]}]`, 400, "U+0000"},
		{json, put + "\n" + `[{"name":"k","values":["\ud83d\\\ude00"]}]`, 400, "surrogate"},
		{json, put + "\n" + `[{"name":"k","values":["` + "\xff" + `"]}]`, 400, "not UTF-8"},
		{json, put + "\n" + `[{"name":"k","values":["v"]}`, 400, "does not end"},
		{json, put + "\n" + `[{"name":"k","values":["v"],"name":"l","values":["w"]}]`, 400, "twice"},
		{json, put + "\n" + `[{"name":null,"values":["v"]}]`, 400, "null is not a string"},
		{json, put + "\n" + `[{"name":"k","values":"v"}]`, 400, "not an array"},
		{json, put + "\n" + `[{"name":"k","values":["v"]`, 400, "EOF"},
		{json, put + "\n" + `[{"name":"k","values":["v"]},]`, 400, "invalid character"},
		{json, put + "\n[][]", 400, "does not end"},

		{c, put + "&k=" + x("v", 64<<10), 414, "the URL has"},
		{c, put + "\n" + x(" ", 2<<20+1), 413, "the body has more"},
		{c, put + numbered(1000, "&k%d=v"), 413, "more than 1000 keys"},
		{c, put + "&" + x("k", 2000) + "=v", 413, "the limit is 2000"},
		{c, put + "&" + x("s", 256) + "/k=v", 413, "the limit is 255"},
		{c, put + "&" + x("/s", 65) + "/k=v", 413, "65 levels"},
		{c, put + javaBody(javaEntry("k", x("v", 256<<10))), 413, "the key and its values take"},
	} {
		bad.refuses(bad.request, bad.status, bad.cause)
	}
	if calls := store.Calls(); len(calls) > 0 {
		t.Errorf("the store got %s", calls)
	}
}

func TestTheLimitsFitEveryStore(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		c := newCaller(t, place.Open(t), vold.Config{})
		x := strings.Repeat
		scope := x("/s", 64) + "/"
		name := x("n", 2000-129)
		value := x("v", 250<<10)
		c.send("PUT /" + javaBody(javaEntry(x("h", 255)+scope+name, value)+javaEntry("top", "v")))
		c.finds(scope+"?"+name+"&top", "/:top=v "+scope+":"+name+"="+value)

		many := "/many?" + numbered(1000, "k%d=v&")
		if place.Kind == "etcd" {
			c.refuses("PUT "+many, http.StatusRequestEntityTooLarge, "send fewer keys")
			c.finds("/many?k...", "")
			many = "/many?" + numbered(63, "k%d=v&")
		}
		c.stamped(1).send("PUT "+many, "POST "+many)
		if n := len(c.get(many)); n != strings.Count(many, "&") || n != len(c.get("/many?k...")) {
			t.Errorf("found %d keys", n)
		}
	})
}

func TestAReplyPastTheLimitIsRefusedAndNotCut(t *testing.T) {
	c := onMock(t)
	c.putLarge(140)
	c.refuses("GET /large?k...", http.StatusRequestEntityTooLarge, "the reply would have more")
	if n := len(c.get("/large?" + numbered(140, "/s%d/k13...&") + "k13&k130")); n != 11 {
		t.Errorf("keys that lead to the same 11 records found %d", n)
	}
}

func TestAFailingStoreIsAServerError(t *testing.T) {
	var log strings.Builder
	store := mock.NewStore()
	c := newCaller(t, store, vold.Config{Logger: slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	c.send("PUT /?k=v")
	c.answers("GET /healthz", "ok")

	fault := store.On().Always().Fail(errors.New("disk on fire"))
	for _, request := range []string{"GET /?k", "GET /?k&l", "GET /?...", "PUT /%0Aforged%E2%80%AE?k=secret", "POST /?k", "DELETE /?k", "GET /healthz"} {
		c.refuses(request, http.StatusServiceUnavailable, "ERROR: the store failed, and nothing was changed")
	}
	if text := log.String(); !strings.Contains(text, "disk on fire") || !strings.Contains(text, `"/\nforged\u202e"`) || strings.Contains(text, "secret") {
		t.Errorf("the log is:\n%s", text)
	}
	fault.Remove()

	store.On(mock.Scan).Nth(2).Fail(nil)
	c.refuses("GET /a/b?k", http.StatusServiceUnavailable, "the store failed")
	store.On(mock.Commit).FailAfter(nil)
	c.refuses("PUT /?k=w", http.StatusServiceUnavailable, "may or may not have happened")
	c.finds("/?k", "/:k=w")
}

func TestAHangingStoreHoldsUpFewRequestsAndNotForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		c := newCaller(t, store, vold.Config{})
		fault := store.On().Always().Delay(time.Hour)
		for range 1024 {
			go c.refuses("GET /?k", http.StatusServiceUnavailable, "did not answer within 10s")
		}
		synctest.Wait()
		c.refuses("GET /?k", http.StatusServiceUnavailable, "1024 requests under way")
		time.Sleep(11 * time.Second)
		fault.Remove()
		c.finds("/?k", "")
	})
}

func TestAShardedStoreIsRefused(t *testing.T) {
	_, err := vold.New(t.Context(), newDB(t, mock.NewShardedStore()), vold.Config{})
	if !errors.Is(err, mapper.ErrUnsupported) || !strings.Contains(err.Error(), "ordered store") {
		t.Errorf("got %v", err)
	}
}

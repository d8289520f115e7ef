package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// client calls a service on a mock store.
type client struct {
	*testing.T
	service *Service
	store   *mock.Store
}

// withService runs test on a fake clock.
func withService(t *testing.T, test func(c client)) {
	synctest.Test(t, func(t *testing.T) {
		c := client{T: t, store: mock.NewStore()}
		db, err := mapper.New(t.Context(), c.store)
		c.must(err)
		t.Cleanup(func() { c.must(db.Close()) })
		c.service, err = NewService(t.Context(), db)
		c.must(err)
		test(c)
	})
}

func (c client) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// call takes a second, and returns the body of a response that has the given status.
func (c client) call(status int, method, path, body string) []byte {
	c.Helper()
	time.Sleep(time.Second)
	r := httptest.NewRequestWithContext(c.Context(), method, path, strings.NewReader(body))
	r.Header.Set("X-User", "grace")
	w := httptest.NewRecorder()
	c.service.Handler(c.Context()).ServeHTTP(w, r)
	if w.Code != status {
		c.Fatalf("%s %s: got %d %s, want %d", method, path, w.Code, w.Body, status)
	}
	return w.Body.Bytes()
}

func get[T any](c client, path string) (result T) {
	c.Helper()
	c.must(json.Unmarshal(c.call(http.StatusOK, "GET", path, ""), &result))
	return result
}

// add returns the path of a new member.
func (c client) add(tenant, email string) string {
	c.Helper()
	path := "/tenants/" + tenant + "/members"
	var m Member
	c.must(json.Unmarshal(c.call(http.StatusCreated, "POST", path, `{"Email": "`+email+`"}`), &m))
	return fmt.Sprint(path, "/", m.ID)
}

func (c client) want(got []string, want ...string) {
	c.Helper()
	if !slices.Equal(got, want) {
		c.Fatalf("got %q, want %q", got, want)
	}
}

func TestTenantsAreApart(t *testing.T) {
	withService(t, func(c client) {
		ada := c.add("acme", "ada@example.com")
		c.add("other", "ada@example.com")
		foreign := strings.Replace(ada, "acme", "other", 1)
		c.call(404, "GET", foreign, "")
		c.call(404, "PUT", foreign, `{"Email": "eve@example.com", "Version": 1}`)
		c.call(404, "DELETE", foreign, "")
		members := get[Page[Member]](c, "/tenants/other/members").Items
		audit := get[Page[AuditEntry]](c, "/tenants/other/audit").Items
		if len(members) != 1 || len(audit) != 1 {
			c.Errorf("got %d members and %d audit entries, want one of each", len(members), len(audit))
		}
	})
}

func TestWritesAreTimedAndAuditedAndADeleteFreesTheAddress(t *testing.T) {
	withService(t, func(c client) {
		ada := c.add("acme", "ada@example.com")
		c.call(200, "PUT", ada, `{"Email": "ada@example.com", "Name": "Ada", "Version": 1}`)
		if m := get[Member](c, ada); m.Name != "Ada" || m.Updated.Sub(m.Created) != time.Second {
			c.Errorf("got %+v", m)
		}
		c.call(409, "POST", "/tenants/acme/members", `{"Email": "ADA@example.com"}`)
		c.call(200, "DELETE", ada, "")
		c.call(404, "GET", ada, "")
		c.call(404, "DELETE", ada, "")
		c.add("acme", "ada@example.com")

		var log []string
		for _, e := range get[Page[AuditEntry]](c, "/tenants/acme/audit").Items {
			log = append(log, e.User+" "+e.Action)
		}
		c.want(log, "grace create", "grace delete", "grace update", "grace create")
	})
}

func TestPagesHaveEachMemberOnce(t *testing.T) {
	withService(t, func(c client) {
		var added, listed []string
		for i := range pageSize + 1 {
			added = append(added, fmt.Sprintf("%02d@example.com", i))
			c.add("acme", added[i])
		}
		first := get[Page[Member]](c, "/tenants/acme/members")
		last := get[Page[Member]](c, "/tenants/acme/members?cursor="+first.Next)
		for _, m := range slices.Concat(first.Items, last.Items) {
			listed = append(listed, m.Email)
		}
		c.want(listed, added...)
		c.want([]string{last.Next}, "")
	})
}

func TestEachFailureHasItsStatus(t *testing.T) {
	withService(t, func(c client) {
		ada := c.add("acme", "ada@example.com")
		c.call(400, "PUT", ada, `{`)
		c.call(400, "PUT", ada, `{"Email": "ada@example.com", "Version": 1} and more`)
		c.call(413, "PUT", ada, `{"Name": "`+strings.Repeat("a", maxBody)+`"}`)
		c.call(400, "GET", "/tenants/acme/members?cursor=damaged", "")
		c.call(409, "PUT", ada, `{"Email": "ada@example.com", "Version": 7}`)
		c.call(422, "PUT", ada, `{"Email": "ada", "Version": 1}`)

		c.store.On(mock.Commit).FailAfter(context.DeadlineExceeded)
		c.call(500, "DELETE", ada, "")

		c.call(200, "GET", "/healthz", "")
		c.store.On().WithBookkeeping().Always().Fail(mapper.ErrUnavailable)
		c.call(503, "GET", "/healthz", "")
		c.call(503, "POST", "/tenants/acme/members", `{"Email": "bob@example.com"}`)
	})
}

func TestAJobRunsOnceItIsCommittedAndAgainAfterAFailure(t *testing.T) {
	withService(t, func(c client) {
		tried := make(chan string, 10)
		failure := errors.New("the mail server is down")
		go c.service.Work(c.Context(), func(_ context.Context, job *Job) error {
			tried <- job.Email
			err := failure
			failure = nil
			return err
		})
		tries := func() (emails []string) {
			synctest.Wait()
			for len(tried) > 0 {
				emails = append(emails, <-tried)
			}
			return emails
		}

		c.store.On(mock.Commit).In("members").Conflict() // so the transaction runs twice
		c.add("acme", "ada@example.com")
		c.want(tries(), "ada@example.com")
		c.call(409, "POST", "/tenants/acme/members", `{"Email": "ada@example.com"}`)
		c.want(tries())
		time.Sleep(time.Hour)
		c.want(tries(), "ada@example.com")
	})
}

var eventPattern = regexp.MustCompile(`event: (\w+)\nid: (.*)\ndata: (.*)\n\n`)

// follow returns the events that acme's stream has while meanwhile runs, each with its
// email addresses, and the id of the last.
func (c client) follow(lastID string, meanwhile func()) (events []string, _ string) {
	ctx, disconnect := context.WithCancel(c.Context())
	r := httptest.NewRequestWithContext(ctx, "GET", "/tenants/acme/events", nil)
	r.Header.Set("Last-Event-ID", lastID)
	w := httptest.NewRecorder()
	go c.service.Handler(c.Context()).ServeHTTP(w, r)
	synctest.Wait()
	meanwhile()
	synctest.Wait()
	disconnect()
	synctest.Wait()
	for _, event := range eventPattern.FindAllStringSubmatch(w.Body.String(), -1) {
		events = append(events, fmt.Sprint(event[1], regexp.MustCompile(`\w+@`).FindAllString(event[3], -1)))
		lastID = event[2]
	}
	return events, lastID
}

func TestEventsGoOnWhereAClientLeftOff(t *testing.T) {
	withService(t, func(c client) {
		ada := c.add("acme", "ada@example.com")
		events, id := c.follow("", func() {
			c.add("other", "eve@example.com")
			c.add("acme", "bob@example.com")
		})
		c.want(events, "list[ada@]", "put[bob@]")

		c.call(200, "DELETE", ada, "")
		events, id = c.follow(id, func() { c.add("acme", "cy@example.com") })
		c.want(events, "delete[]", "put[cy@]")

		c.add("acme", "dee@example.com")
		time.Sleep(72 * time.Hour)
		for _, unusable := range []string{id, "damaged"} {
			events, id = c.follow(unusable, func() {})
			c.want(append(events, id), "reset[]", "")
		}
	})
}

func TestAShutdownEndsStreamsAndLetsWritesFinish(t *testing.T) {
	withService(t, func(c client) {
		ctx, shutDown := context.WithCancel(c.Context())
		handler := c.service.Handler(ctx)
		time.AfterFunc(time.Second, shutDown)
		handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(c.Context(), "GET", "/tenants/acme/events", nil))

		w := httptest.NewRecorder()
		body := strings.NewReader(`{"Email": "ada@example.com"}`)
		handler.ServeHTTP(w, httptest.NewRequestWithContext(c.Context(), "POST", "/tenants/acme/members", body))
		if w.Code != http.StatusCreated {
			c.Errorf("got %d %s", w.Code, w.Body)
		}
	})
}

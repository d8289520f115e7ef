package vold_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mock"
	"github.com/kvmap/kvmap/vold"
)

// putLarge stores n records of 250 KiB in the scope /large/.
func (c caller) putLarge(n int) {
	for i := range n {
		c.inJSON().send(fmt.Sprintf("PUT /large\n"+`[{"name":"k%d","values":["%s"]}]`, i, strings.Repeat("v", 250<<10)))
	}
}

// unread is the connection of a client that does not read its reply.
type unread struct {
	http.ResponseWriter
	gone chan struct{}
}

func (u unread) Write([]byte) (int, error) {
	<-u.gone
	return 0, http.ErrAbortHandler
}

func TestRepliesThatAreNotReadHoldLimitedMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := onMock(t)
		gone := make(chan struct{})
		c.putLarge(130)
		for range 8 {
			r := httptest.NewRequest(http.MethodGet, "http://localhost/large?k...", nil)
			r.RemoteAddr = "127.0.0.1:50000"
			go c.handler.ServeHTTP(unread{httptest.NewRecorder(), gone}, r)
			synctest.Wait()
		}
		large := "PUT /?k=v\n[" + strings.Repeat(" ", 2<<20-2) + "]"
		c.refuses("GET /large?k...", http.StatusServiceUnavailable, "memory")
		c.inJSON().refuses(large, http.StatusServiceUnavailable, "memory")
		c.send("PUT /?small=v")
		c.finds("/?small&k", "/:small=v")
		close(gone)
		synctest.Wait()
		c.inJSON().send(large, "GET /large?k1...")
	})
}

func TestListingsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := mock.NewStore()
		c := newCaller(t, store, vold.Config{})
		delay := store.On(mock.Scan).Always().Delay(time.Second)
		for range 40 {
			go c.finds("/?k...", "")
		}
		synctest.Wait()
		if n := delay.Struck(); n != 16 {
			t.Errorf("%d listings read at once", n)
		}
		time.Sleep(4 * time.Second)
	})
}

func TestABodyThatIsDeclaredTooLargeIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, listener, _ := serve(newCaller(t, mock.NewStore(), vold.Config{Token: token}))
		conn, err := listener.dial(t.Context(), "", "")
		ok(t, err)
		defer conn.Close()
		_, err = fmt.Fprint(conn, "PUT /?k HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+token+"\r\nContent-Length: 999999999\r\n\r\n")
		ok(t, err)
		status := make([]byte, len("HTTP/1.1 413"))
		_, _ = conn.Read(status)
		if string(status) != "HTTP/1.1 413" {
			t.Errorf("got %q", status)
		}
	})
}

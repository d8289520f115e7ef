package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func request(ctx context.Context, url string, body io.Reader) *http.Request {
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, url, body)
	r.Header.Set("Authorization", "Bearer secret")
	return r
}

func serve(handler http.Handler, r *http.Request) int {
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, r)
	return answer.Code
}

func TestARequestLastsOnlyWhileItAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		const parts = 10
		handler := newGuard("secret").protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			for range parts {
				time.Sleep(maxSilence / 2)
				_, _ = io.WriteString(w, "progress\n")
			}
			<-r.Context().Done()
			if cause := context.Cause(r.Context()); !errors.Is(cause, context.DeadlineExceeded) {
				t.Errorf("it was ended by %v", cause)
			}
		}))
		serve(handler, request(t.Context(), "/", nil))
		if got, want := time.Since(start), parts*maxSilence/2+maxSilence; got != want {
			t.Errorf("it ended after %v, want %v", got, want)
		}
	})
}

func TestARequestPastTheLimitIsRefusedUntilOneEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		finish := make(chan struct{})
		handler := newGuard("secret").protect(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-finish }))
		var running sync.WaitGroup
		for range maxRequests {
			running.Go(func() { serve(handler, request(t.Context(), "/", nil)) })
		}
		synctest.Wait()
		if got := serve(handler, request(t.Context(), "/", nil)); got != http.StatusTooManyRequests {
			t.Errorf("got %d", got)
		}
		close(finish)
		running.Wait()
		if got := serve(handler, request(t.Context(), "/", nil)); got != http.StatusOK {
			t.Errorf("afterwards got %d", got)
		}
	})
}

func TestALargeBodyIsRefused(t *testing.T) {
	var readErr error
	handler := newGuard("secret").protect(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, readErr = io.Copy(io.Discard, r.Body)
	}))
	body := strings.Repeat("x", maxBody+1)
	if got := serve(handler, request(t.Context(), "/", strings.NewReader(body))); got != http.StatusRequestEntityTooLarge {
		t.Errorf("with a length got %d", got)
	}
	serve(handler, request(t.Context(), "/", io.MultiReader(strings.NewReader(body))))
	if _, ok := errors.AsType[*http.MaxBytesError](readErr); !ok {
		t.Errorf("without a length got %v", readErr)
	}
}

func TestAStreamOutlastsTheServersTimeoutsButNotItsShutdown(t *testing.T) {
	const timeout = 250 * time.Millisecond
	server := httptest.NewUnstartedServer(newGuard("secret").protect(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		time.Sleep(2 * timeout)
		if r.Context().Err() == nil {
			_, _ = io.WriteString(w, "late")
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
		_, _ = io.WriteString(w, ", and "+context.Cause(r.Context()).Error())
	})))
	server.Config.ReadTimeout = timeout
	server.Config.WriteTimeout = timeout
	server.Start()
	defer server.Close()

	r := request(t.Context(), server.URL, strings.NewReader("body"))
	r.RequestURI = ""
	response, err := server.Client().Do(r)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if err := server.Config.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if body, err := io.ReadAll(response.Body); err != nil || string(body) != "late, and its server is shutting down" {
		t.Errorf("got %q and %v", body, err)
	}
}

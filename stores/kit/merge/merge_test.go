package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/stores"
)

// call is a fetch that the test ends by sending its outcome.
type call struct {
	ctx     context.Context
	keys    []stores.Key
	outcome chan error
}

func (c *call) String() string {
	var names []string
	for _, key := range c.keys {
		names = append(names, string(key.Bytes))
	}
	return strings.Join(names, " ")
}

// server answers every key but "missing" with its name in capitals.
type server struct {
	*testing.T
	*Getter
	calls chan *call
}

func (s *server) serve(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	c := &call{ctx, keys, make(chan error)}
	s.calls <- c
	select {
	case err := <-c.outcome:
		for i := 0; i < len(keys) && err == nil; i++ {
			if value := []byte(strings.ToUpper(string(keys[i].Bytes))); string(value) != "MISSING" {
				err = visit(i, stores.Entry{Key: keys[i].Bytes, Value: value})
				clear(value)
			}
		}
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// whileBusy runs a test once no more requests may be in flight, and gives it those that are.
func whileBusy(t *testing.T, test func(s *server, first []*call)) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{T: t, calls: make(chan *call, 2*maxKeys)}
		s.Getter = New(s.serve)
		var first []*call
		for range maxInFlight {
			s.get(t.Context(), "first")
			first = append(first, s.wantCall("first"))
		}
		test(s, first)
	})
}

// get starts a get, which reports its value or its error.
func (s *server) get(ctx context.Context, name string) <-chan string {
	result := make(chan string, 1)
	go func() {
		got := "absent"
		key := []byte(name)
		err := s.Get(ctx, []stores.Key{{Space: "s", Bytes: key}}, func(i int, e stores.Entry) error {
			got = fmt.Sprintf("%d %s=%s", i, e.Key, e.Value)
			return nil
		})
		clear(key)
		if err != nil {
			got = err.Error()
		}
		result <- got
	}()
	synctest.Wait()
	return result
}

func (s *server) wantCall(keys string) *call {
	s.Helper()
	synctest.Wait()
	if len(s.calls) == 0 {
		s.Fatalf("no request was sent, want one for %s", keys)
	}
	c := <-s.calls
	if c.String() != keys {
		s.Fatalf("got a request for %s, want %s", c, keys)
	}
	return c
}

func (s *server) wantNoCall() {
	s.Helper()
	synctest.Wait()
	if len(s.calls) > 0 {
		s.Fatalf("got a request for %s, want none", <-s.calls)
	}
}

func (s *server) want(result <-chan string, want string) {
	s.Helper()
	synctest.Wait()
	if len(result) == 0 {
		s.Fatalf("the get is still waiting, want %s", want)
	}
	if got := <-result; got != want {
		s.Fatalf("got %s, want %s", got, want)
	}
}

func TestWaitingGetsShareTheNextRequest(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		a := s.get(s.Context(), "a")
		missing := s.get(s.Context(), "missing")
		again := s.get(s.Context(), "a")
		s.wantNoCall()
		first[0].outcome <- nil
		s.wantCall("a missing").outcome <- nil
		s.want(a, "0 a=A")
		s.want(again, "0 a=A")
		s.want(missing, "absent")
	})
}

func TestGetNeverJoinsARequestAlreadySent(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		s.get(s.Context(), "a")
		first[0].outcome <- nil
		sent := s.wantCall("a")
		late := s.get(s.Context(), "a")
		sent.outcome <- nil
		s.wantCall("a").outcome <- errors.New("its own request")
		s.want(late, "its own request")
	})
}

func TestCallersLeaveWithoutHarmingOthers(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		early, cancelEarly := context.WithCancel(s.Context())
		late, cancelLate := context.WithCancel(s.Context())
		a := s.get(early, "a")
		b := s.get(late, "b")
		c := s.get(s.Context(), "c")
		cancelEarly()
		s.want(a, "context canceled")
		first[0].outcome <- nil
		sent := s.wantCall("a b c")
		cancelLate()
		s.want(b, "context canceled")
		sent.outcome <- nil
		s.want(c, "0 c=C")
	})
}

func TestAbandonedRequestEnds(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		ctx, cancel := context.WithCancel(s.Context())
		s.get(ctx, "unsent")
		cancel()
		time.Sleep(2 * maxWait)
		s.wantNoCall()

		ctx, cancel = context.WithCancel(s.Context())
		s.get(ctx, "sent")
		first[0].outcome <- nil
		sent := s.wantCall("sent")
		cancel()
		s.Wait()
		if sent.ctx.Err() == nil {
			s.Fatal("the request goes on without a caller")
		}
	})
}

func TestHungRequestsDoNotHoldUpLaterGets(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		s.get(s.Context(), "a")
		time.Sleep(maxWait)
		s.wantCall("a")
		for range maxInFlight - 1 {
			s.get(s.Context(), "b")
			s.wantCall("b")
		}
		s.get(s.Context(), "c")
		first[0].outcome <- nil
		s.wantNoCall()
	})
}

func TestFullRequestLeavesAtOnce(t *testing.T) {
	whileBusy(t, func(s *server, _ []*call) {
		var names []string
		for i := range maxKeys {
			names = append(names, fmt.Sprint(i))
			s.get(s.Context(), names[i])
		}
		s.wantCall(strings.Join(names, " "))
	})
}

func TestOneKeysFaultFailsOnlyItsCaller(t *testing.T) {
	whileBusy(t, func(s *server, first []*call) {
		good := s.get(s.Context(), "good")
		bad := s.get(s.Context(), "bad")
		first[0].outcome <- nil
		s.wantCall("good bad").outcome <- errors.New("damaged")
		for range 2 {
			c := <-s.calls
			c.outcome <- map[string]error{"bad": errors.New("damaged")}[c.String()]
		}
		s.want(good, "0 good=GOOD")
		s.want(bad, "damaged")
	})
}

func TestBulkGetFetchesRepeatsOnce(t *testing.T) {
	a := []byte("a")
	b := []byte("b")
	keys := []stores.Key{{Space: "s", Bytes: a}, {Space: "t", Bytes: a}, {Space: "s", Bytes: b}, {Space: "s", Bytes: a, Stamp: true}}
	g := New(func(_ context.Context, fetched []stores.Key, visit func(int, stores.Entry) error) error {
		if want := []stores.Key{keys[3], keys[1], keys[2]}; fmt.Sprint(fetched) != fmt.Sprint(want) {
			t.Errorf("fetched %v, want %v", fetched, want)
		}
		return errors.Join(visit(0, stores.Entry{}), visit(2, stores.Entry{}))
	})
	var visited []int
	err := g.Get(t.Context(), keys, func(i int, _ stores.Entry) error { visited = append(visited, i); return nil })
	slices.Sort(visited)
	if err != nil || !slices.Equal(visited, []int{0, 2, 3}) {
		t.Errorf("visited %v with error %v, want places 0, 2 and 3", visited, err)
	}
}

func TestLoneGetAllocatesNothing(t *testing.T) {
	g := New(func(_ context.Context, _ []stores.Key, visit func(int, stores.Entry) error) error {
		return visit(0, stores.Entry{})
	})
	ctx := t.Context()
	keys := []stores.Key{{Space: "s", Bytes: []byte("a")}}
	if n := testing.AllocsPerRun(100, func() { _ = g.Get(ctx, keys, func(int, stores.Entry) error { return nil }) }); n > 0 {
		t.Errorf("got %v allocations, want none", n)
	}
}

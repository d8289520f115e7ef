package main

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

// transcript is what several processes print, each line with its second.
type transcript struct {
	mu    sync.Mutex
	start time.Time
	text  strings.Builder
}

func (s *transcript) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(&s.text, "%d: ", time.Since(s.start)/time.Second)
	return s.text.Write(line)
}

func TestOneProcessAtATimeRunsTheJob(t *testing.T) {
	const want = `0: making the report with token 1
1: another process is making the report
10: done
10: making the report with token 2
20: done
`
	synctest.Test(t, func(t *testing.T) {
		server := mock.NewStore()
		out := &transcript{start: time.Now()}
		var processes sync.WaitGroup
		for _, wait := range []bool{false, false, true} {
			processes.Go(func() {
				db, err := mapper.New(t.Context(), server.Shared())
				if err == nil {
					err = run(t.Context(), out, db, wait)
				}
				if err != nil {
					t.Error(err)
				}
			})
			time.Sleep(time.Second)
		}
		processes.Wait()
		if out.text.String() != want {
			t.Errorf("got\n%swant\n%s", &out.text, want)
		}
	})
}

package bolt_test

import (
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("the caller's bug") }

func TestACallersPanicIsNotBlamedOnTheFile(t *testing.T) {
	s := open(t, tempPath(t))
	must(t, s.Commit(t.Context(), entries(0, 1)))
	bolt.WantPanic(t, func() error { return s.Backup(t.Context(), panickingWriter{}) })

	scan := func(visit func()) error {
		_, err := s.Scan(t.Context(), []stores.Range{{Space: "s"}}, func(int, stores.Entry) (bool, error) {
			visit()
			return true, nil
		})
		return err
	}
	bolt.WantPanic(t, func() error { return scan(func() { new(bbolt.Cursor).First() }) })
	withBBolt(t, tempPath(t), func(*bbolt.Tx) error { // the application has a bbolt file of its own
		bolt.WantPanic(t, func() error { return scan(func() { panic("the caller's bug") }) })
		return nil
	})
	wantCount(t, s, 1)
}

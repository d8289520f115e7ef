package bolt

import (
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/internal/embedded"
)

// WantPanic fails the test unless call panics.
func WantPanic(t *testing.T, call func() error) {
	t.Helper()
	defer func() { _ = recover() }()
	err := call()
	t.Errorf("the panic became the error %v", err)
}

func TestABugInACommitIsNotBlamedOnTheFile(t *testing.T) {
	e, err := openEngine(filepath.Join(t.TempDir(), "test.db"), false)
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	writes := []*stores.Write{{Space: "s", Key: []byte("k")}}
	for _, bug := range []func(embedded.Txn) error{
		func(embedded.Txn) error { panic("a bug") },
		func(txn embedded.Txn) error { return txn.Apply(append(writes, nil)) },
		func(embedded.Txn) error { return e.file.db.View(func(*bbolt.Tx) error { panic("a bug under bbolt") }) },
	} {
		WantPanic(t, func() error { return e.Update(bug) })
	}
	if err := e.Update(func(txn embedded.Txn) error { return txn.Apply(writes) }); err != nil {
		t.Errorf("the next commit gave %v", err)
	}
}

package deploysuite_test

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	_ "github.com/kvmap/kvmap/stores/postgres"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

type itemV1 struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key"`
	Price float64
}

type itemV2 struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key"`
	Price float64
	Cents int64 `kv:"index"`
}

type itemV4 struct {
	_     struct{} `kv:"entity=items"`
	ID    int64    `kv:"key"`
	Cents int64    `kv:"index"`
}

var fillCents = migrate.Step{Name: "fill Cents", Run: func(ctx context.Context, m *migrate.Migration) error {
	items, err := mapper.Register[itemV2, int64](ctx, m.DB())
	if err != nil {
		return err
	}
	_, err = items.Where().Update(ctx, func(item *itemV2) error {
		item.Cents = int64(math.Round(item.Price * 100))
		return nil
	})
	return err
}}

var dropPrice = migrate.Step{Name: "drop Price", Run: func(ctx context.Context, m *migrate.Migration) error {
	return m.DropField(ctx, "items", "Price")
}}

// Each release serves one kind of request, which raises a price by 1.

func release1(item *itemV1) { item.Price++ }

func release2(item *itemV2) {
	item.Price++
	item.Cents = int64(math.Round(item.Price * 100))
}

func release3(item *itemV2) {
	item.Cents += 100
	item.Price = float64(item.Cents) / 100
}

func release4(item *itemV4) { item.Cents += 100 }

const itemCount = 300

// cluster is the instances that share a store.
type cluster struct {
	*testing.T
	url string
	// raised counts the requests that have succeeded.
	raised atomic.Int64
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// open starts an instance, with connections and a cache of the catalog of its own.
func open[T any](c *cluster, steps ...migrate.Step) (*mapper.Collection[T, int64], error) {
	db, err := mapper.Open(c.Context(), c.url)
	c.check(err)
	c.Cleanup(func() { c.check(db.Close()) })
	c.check(migrate.Run(c.Context(), db, steps))
	return mapper.Register[T, int64](c.Context(), db)
}

// instance serves requests until it is stopped, or one fails.
type instance struct {
	cluster *cluster
	served  chan struct{}
	failed  chan error
	stop    func()
}

func start[T any](c *cluster, raise func(*T), steps ...migrate.Step) *instance {
	items, err := open[T](c, steps...)
	c.check(err)
	in := &instance{cluster: c, served: make(chan struct{}), failed: make(chan error, 1)}
	var stopped atomic.Bool
	var running sync.WaitGroup
	running.Go(func() {
		for n := int64(0); !stopped.Load(); n++ {
			_, err := items.Modify(context.Background(), n%10*29+1, func(item *T) error {
				raise(item)
				return nil
			})
			if err != nil {
				in.failed <- err
				return
			}
			c.raised.Add(1)
			select {
			case in.served <- struct{}{}:
			case <-time.After(2 * time.Millisecond):
			}
		}
	})
	in.stop = func() {
		stopped.Store(true)
		running.Wait()
	}
	c.Cleanup(in.stop)
	return in
}

// serve waits for some more requests.
func (in *instance) serve() {
	in.cluster.Helper()
	for range 20 {
		select {
		case <-in.served:
		case err := <-in.failed:
			in.cluster.Fatalf("a request failed: %v", err)
		}
	}
}

// replaceWith lets both instances serve side by side, and then stops the old one.
func (in *instance) replaceWith(next *instance) *instance {
	in.cluster.Helper()
	next.serve()
	in.serve()
	in.stop()
	if len(in.failed) > 0 {
		in.cluster.Fatalf("a request failed: %v", <-in.failed)
	}
	return next
}

func TestADeployWithAMigrationFailsNoRequestAndLosesNoWrite(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { deploy(t, "sqlite:"+filepath.Join(t.TempDir(), "app.db")) })
	t.Run("postgres", func(t *testing.T) { deploy(t, servertest.New(t, servertest.Postgres).URL()) })
}

func deploy(t *testing.T, url string) {
	c := &cluster{T: t, url: url}
	first, err := open[itemV1](c)
	c.check(err)
	var stock []*itemV1
	for id := range int64(itemCount) {
		stock = append(stock, &itemV1{ID: id + 1, Price: 1})
	}
	c.check(first.Put(t.Context(), stock...))

	current := start(c, release1)
	current = current.replaceWith(start(c, release2))
	current = current.replaceWith(start(c, release1)) // a rollback
	current = current.replaceWith(start(c, release2))
	current = current.replaceWith(start(c, release3, fillCents))
	current = current.replaceWith(start(c, release2)) // a rollback past a step
	current = current.replaceWith(start(c, release3, fillCents))
	current = current.replaceWith(start(c, release4, fillCents))
	t.Logf("%d requests", c.raised.Load())

	// To drop the old field keeps writers out for a time, and ends the way back.
	last, err := open[itemV4](c, fillCents, dropPrice)
	c.check(err)
	current.stop()
	if len(current.failed) == 0 || !errors.Is(<-current.failed, mapper.ErrSchema) {
		t.Error("no write got ErrSchema while the field was dropped")
	}
	if _, err := open[itemV2](c, fillCents); !errors.Is(err, mapper.ErrSchema) {
		t.Errorf("release 3 starts with %v, want ErrSchema", err)
	}

	items, err := last.Where().OrderBy("Cents").List(t.Context())
	c.check(err)
	var total int64
	for _, item := range items {
		total += item.Cents
	}
	if want := 100 * (itemCount + c.raised.Load()); total != want {
		t.Errorf("the prices add up to %d, want %d", total, want)
	}
}

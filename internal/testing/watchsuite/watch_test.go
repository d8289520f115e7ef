package watchsuite_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/lazy"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestWatchGoesOnFromEveryCursor(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		c := register[note](t, db)
		empty := position(t, c)
		ok(t, c.Insert(ctx, &note{ID: 3, Text: "c"}, &note{ID: 1, Text: "a"}, &note{ID: 2, Text: "b"}))
		put(t, c, 1, "A")
		ok(t, c.Delete(ctx, 2, 99))
		ok(t, c.Delete(ctx, 99))

		all := []string{"3 ->c", "1 ->a", "2 ->b", "1 a>A", "2 b>-"}
		logged(t, c, empty, all...)
		w := watch(t, c, "")
		for i, cursor := range w.expect(all...) {
			equal(t, url.QueryEscape(cursor), cursor)
			logged(t, c, cursor, all[i+1:]...)
		}
		put(t, c, 4, "later")
		w.expect("4 ->later")
		equal(t, len(must(db.Verify(ctx))(t)), 0)
	})
}

func TestATransactionLogsItsNetEffect(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[note](t, db)
		put(t, c, 1, "a")
		put(t, c, 2, "b")
		from := position(t, c)
		ok(t, db.Update(t.Context(), func(ctx context.Context) error {
			undone := db.Update(ctx, func(ctx context.Context) error {
				return errors.Join(c.Put(ctx, &note{ID: 1, Text: "undone"}, &note{ID: 5, Text: "undone"}), errRefused)
			})
			fails(t, undone, errRefused, "")
			return errors.Join(
				c.Put(ctx, &note{ID: 1, Text: "first"}), c.Put(ctx, &note{ID: 1, Text: "second"}),
				c.Delete(ctx, 2), c.Insert(ctx, &note{ID: 2, Text: "again"}),
				c.Insert(ctx, &note{ID: 3, Text: "brief"}), c.Delete(ctx, 3),
			)
		}))
		failed := db.Update(t.Context(), func(ctx context.Context) error { return errors.Join(c.Delete(ctx, 1), errRefused) })
		fails(t, failed, errRefused, "")
		logged(t, c, from, "1 a>second", "2 b>again")
	})
}

func TestConcurrentWritersMakeOneChain(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		const writers, each = 4, 10
		c := register[note](t, db)
		var group sync.WaitGroup
		defer group.Wait()
		for range writers {
			group.Go(func() {
				for range each {
					if _, err := c.Upsert(t.Context(), 1, func(n *note) error { n.Text += "x"; return nil }); err != nil {
						t.Error(err)
					}
				}
			})
		}
		w := watch(t, c, "")
		last := w.expect("1 ->x")
		for n := 1; n < writers*each; n++ {
			last = w.expect("1 " + strings.Repeat("x", n) + ">" + strings.Repeat("x", n+1))
		}
		logged(t, c, last[0])
	})
}

func TestAListAndItsPositionMissNothing(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[note](t, db)
		put(t, c, 1, "before")
		var listed []*note
		var cursor string
		var once sync.Once
		ok(t, db.View(t.Context(), func(ctx context.Context) (err error) {
			if listed, err = c.Where().List(ctx); err != nil {
				return err
			}
			once.Do(func() { put(t, c, 2, "meanwhile") })
			cursor, err = c.Position(ctx)
			return err
		}))
		put(t, c, 3, "after")
		// A View without a snapshot runs again, and then lists both.
		logged(t, c, cursor, []string{"1 ->before", "2 ->meanwhile", "3 ->after"}[len(listed):]...)
	})
}

func TestBatchedWritesFitTheStore(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		const n = 150
		ctx := t.Context()
		c := register[note](t, db)
		text := strings.Repeat("x", 10_000)
		equal(t, must(c.Import(ctx, func(yield func(*note, error) bool) {
			for id := range int64(n) {
				if !yield(&note{ID: id + 1, Text: text}, nil) {
					return
				}
			}
		}))(t), n)
		equal(t, must(c.Where(mapper.Gt("ID", 0)).Delete(ctx))(t), n)

		var want []string
		for _, change := range []string{" ->" + text, " " + text + ">-"} {
			for id := 1; id <= n; id++ {
				want = append(want, strconv.Itoa(id)+change)
			}
		}
		logged(t, c, "", want...)
	})
}

type team struct {
	_    struct{} `kv:"entity=teams,changes"`
	ID   int64    `kv:"key"`
	Name string
}

type member struct {
	_      struct{} `kv:"entity=members,changes,codec=json"`
	ID     int64    `kv:"key,auto"`
	TeamID int64    `kv:"ref=teams,ondelete=cascade"`

	Team   lazy.One[team] `kv:"join=TeamID"`
	Loaded *team          `kv:"join=TeamID"`
}

func TestChangesHaveRelationsAndIncludeCascades(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		ctx := t.Context()
		members := register[member](t, db)
		teams := register[team](t, db)
		ada := &member{Loaded: &team{ID: 7, Name: "core"}}
		ok(t, members.Saving("Loaded").Put(ctx, ada))

		w := watch(t, members.With("Loaded"), "")
		inserted := w.next()
		equal(t, inserted.Key, ada.ID)
		equal(t, inserted.New.Loaded.Name, "core")
		equal(t, must(inserted.New.Team.Get(ctx))(t).Name, "core")
		equal(t, watch(t, teams, "").next().New.Name, "core")

		ok(t, teams.Delete(ctx, 7))
		deleted := w.next()
		equal(t, deleted.Old.TeamID, 7)
		equal(t, deleted.New, nil)
	})
}

func TestAScopeShowsRecordsEnteringAndLeaving(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[note](t, db)
		for _, text := range []string{"out", "out2", "in", "in2", "out"} {
			put(t, c, 1, text)
		}
		scoped := c.Scope(mapper.In("Text", "in", "in2"))
		logged(t, scoped, "", "1 ->in", "1 in>in2", "1 in2>-")
	})
}

func TestAProgramWithoutTheTagLogsItsWrites(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		store := place.Open(t)
		older := register[plainNote](t, newDB(t, store))
		ok(t, older.Put(t.Context(), &plainNote{ID: 1, Text: "a"}))
		watch(t, older, "").ends(mapper.ErrInvalid, "add the tag changes")
		_, err := older.Position(t.Context())
		fails(t, err, mapper.ErrInvalid, "add the tag changes")

		c := register[note](t, newDB(t, store, mapper.Cache(1<<20, time.Hour)))
		equal(t, position(t, older), position(t, c))
		ok(t, older.Put(t.Context(), &plainNote{ID: 1, Text: "b"}))
		logged(t, c, "", "1 a>b")
	})
}

func TestMisuseIsRefused(t *testing.T) {
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		db := newDB(t, place.Open(t))
		c := register[note](t, db)
		put(t, c, 1, "a")
		good := position(t, c)
		flipped := []byte(good)
		flipped[len(good)/2] ^= 1
		for _, cursor := range []string{"x", "AQ", "not a cursor", good[:len(good)-2], good + "AAAA", string(flipped)} {
			watch(t, c, cursor).ends(mapper.ErrInvalid, "the cursor is damaged")
		}
		watch(t, register[team](t, db), good).ends(mapper.ErrInvalid, `for the entity "notes"`)
		watch(t, register[note](t, newDB(t, place.Another(t).Open(t))), good).ends(mapper.ErrTooOld, "another store's")

		watchInside := func(ctx context.Context) error { return <-firstError(ctx, c, "") }
		fails(t, db.View(t.Context(), watchInside), mapper.ErrInvalid, "inside Update or View")
		fails(t, db.Update(t.Context(), watchInside), mapper.ErrInvalid, "inside Update or View")
		positionInside := func(ctx context.Context) error {
			_, err := c.Position(ctx)
			return err
		}
		fails(t, db.Update(t.Context(), positionInside), mapper.ErrInvalid, "no Position until it commits")
		viewInside := func(ctx context.Context) error { return db.View(ctx, positionInside) }
		fails(t, db.Update(t.Context(), viewInside), mapper.ErrInvalid, "no Position until it commits")
	})
}

func TestAShardedStoreRefusesTheTag(t *testing.T) {
	teststores.Sharded(t, func(t *testing.T, place *teststores.Place) {
		_, err := mapper.Register[note, int64](t.Context(), newDB(t, place.Open(t)))
		fails(t, err, mapper.ErrUnsupported, "remove the tag changes")
	})
}

func TestWatchEndsWithItsContextOrItsDB(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[note](t, db)
		put(t, c, 1, "a")
		endsWith(t, c, context.Canceled, func(cancel context.CancelFunc) { cancel() })
		endsWith(t, c, mapper.ErrClosed, func(context.CancelFunc) { ok(t, db.Close()) })
	})
}

// endsWith calls end at the log's one change, and demands that an error of a kind follows.
func endsWith(t *testing.T, c *notes, kind error, end func(context.CancelFunc)) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var results []error
	for _, err := range c.Watch(ctx, "") {
		results = append(results, err)
		if err == nil {
			end(cancel)
		}
	}
	equal(t, slices.EqualFunc(results, []error{nil, kind}, errors.Is), true)
}

func TestPositionInAViewGetsPastSteadyWriters(t *testing.T) {
	eachDB(t, func(t *testing.T, db *mapper.DB) {
		c := register[note](t, db)
		ctx, stop := context.WithCancel(t.Context())
		var writers sync.WaitGroup
		defer writers.Wait()
		defer stop()
		for id := range int64(2) {
			writers.Go(func() {
				for ctx.Err() == nil {
					if err := c.Put(t.Context(), &note{ID: id + 1}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		watch(t, c, "").next()
		ok(t, db.View(ctx, func(ctx context.Context) error {
			_, err := c.Position(ctx)
			time.Sleep(20 * time.Millisecond) // long enough for the log to grow in every run
			return err
		}))
	})
}

func TestAChangeHasAKeyOfSeveralFields(t *testing.T) {
	type key struct {
		Tenant string
		Day    time.Time
		Digest []byte
	}
	type usage struct {
		_   struct{} `kv:"entity=usage,changes"`
		Key key      `kv:"key"`
	}
	c := must(mapper.Register[usage, key](t.Context(), newDB(t, mock.NewStore())))(t)
	day := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	want := []key{{"a\x00", day, []byte{1, 2}}, {"b", day, []byte{3, 4}}}
	ok(t, c.Put(t.Context(), &usage{Key: want[0]}, &usage{Key: want[1]}))
	var got []key
	for change, err := range c.Watch(t.Context(), "") {
		ok(t, err)
		got = append(got, change.Key)
		if len(got) == len(want) {
			break
		}
	}
	equal(t, got, want)
}

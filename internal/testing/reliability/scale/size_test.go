package scale

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
	"github.com/kvmap/kvmap/stores"
)

// The bounds on a whole process, at any count.
const heapBound, anonymousBound = 64 * mib, 256 * mib

// pebbleCache comes on top. It counts twice in anonymous memory, for what the
// allocator keeps, and is on the Go heap only without cgo.
const pebbleCache = 200 * mib

// boltTables comes on top too. It is for the commits that are in the log, and for the checkpoint that moves them.
const boltTables = 128 * mib

func onHeap(cache int64) int64 {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		return cache
	}
	return 0
}

func TestMillionsOfRecordsTakeBoundedMemory(t *testing.T) {
	for _, c := range []struct {
		scheme string
		count  int
		// The store's own memory.
		heap, anonymous int64
	}{{"bolt", 1_000_000, boltTables, boltTables}, {"pebble", 10_000_000, onHeap(pebbleCache), 2 * pebbleCache}} {
		t.Run(c.scheme, func(t *testing.T) {
			count := 2000
			if *long {
				count = cmp.Or(*records, c.count)
			}
			for i, u := range runPhases(t, c.scheme, dataset(count), nil) {
				// The race detector's own memory is anonymous too, so the quick form has no bound on it.
				if u.heap > heapBound+c.heap || *long && u.anonymous > anonymousBound+c.anonymous {
					t.Errorf("%s took %d MiB of heap, and %d MiB in all", phases[i].name, u.heap/mib, u.anonymous/mib)
				}
			}
		})
	}
}

// It runs on bolt, which has no cache to fill as the store grows. Its log is flushed before each
// sample, since its tables are not at their limit with so few records.
func TestMoreRecordsTakeNoMoreHeap(t *testing.T) {
	if testing.Short() {
		t.Skip("with fewer records, growth could not be told from noise")
	}
	const few, many, tries = 4000, 20_000, 4
	small := runPhases(t, "bolt", few, flushLog)
	// A goroutine that is slow to end holds memory in one try, and a fault does in all.
	grown := map[string]int64{}
	for try := 0; try == 0 || try < tries && len(grown) > 0; try++ {
		for i, large := range runPhases(t, "bolt", many, flushLog) {
			p := phases[i]
			each := (large.heap - small[i].heap) / (many - few)
			if each <= p.slack {
				delete(grown, p.name)
			} else if try == 0 {
				grown[p.name] = each
			}
		}
	}
	if len(grown) > 0 {
		t.Errorf("the bytes of heap for each further record: %v", grown)
	}
}

// flushLog drops a space, before which bolt moves all that is in its log into its file.
func flushLog(t *testing.T, s stores.Store) {
	const space = "scratch"
	write := stores.Write{Space: space, Key: []byte("k"), Value: []byte("v")}
	err := s.Commit(t.Context(), &stores.Batch{Writes: []stores.Write{write}})
	if err := errors.Join(err, s.DropSpace(t.Context(), space)); err != nil {
		t.Error(err)
	}
}

// phases are what is done to a store, in order. The slack is the bytes for each record
// by which a small store's heap may grow. That of a writer is wider, since bbolt's
// dirty pages and the run of an index build are not yet at their limits.
var phases = []struct {
	name  string
	run   func(*lifecycle)
	slack int64
}{
	{"load", (*lifecycle).load, 64},
	{"get", (*lifecycle).get, 16},
	{"index", (*lifecycle).lookUp, 16},
	{"range", (*lifecycle).ranges, 16},
	{"Count", (*lifecycle).count, 16},
	{"All", (*lifecycle).all, 16},
	{"Page", (*lifecycle).page, 16},
	{"sort", (*lifecycle).sort, 16},
	{"export", (*lifecycle).export, 16},
	{"migrate", (*lifecycle).migrate, 64},
	{"new index", (*lifecycle).addIndex, 100},
	{"read back", (*lifecycle).readBack, 16},
	{"Verify", func(l *lifecycle) { verify(l.T, l.db) }, 16},
}

// lifecycle is one store on its way through the phases.
type lifecycle struct {
	*testing.T
	data   dataset
	n      int
	random *rand.Rand
	store  *heapSampler
	db     *mapper.DB
	users  *mapper.Collection[user, int]
	scored *mapper.Collection[migrated, int]
}

// runPhases takes a new store through the phases. beforeSample may be nil.
func runPhases(t *testing.T, scheme string, data dataset, beforeSample func(*testing.T, stores.Store)) (used []usage) {
	debug.FreeOSMemory()
	l := &lifecycle{T: t, data: data, n: int(data), random: rand.New(rand.NewPCG(*seed, 0)), store: &heapSampler{Store: newStore(t, scheme, t.TempDir())}}
	if beforeSample != nil {
		l.store.beforeSample = func() { beforeSample(t, l.store.Store) }
	}
	l.db = newDB(t, l.store)
	l.users = register[user](t, l.db)
	for _, p := range phases {
		u := l.store.measure(func() { p.run(l) })
		t.Logf("%s %d %-9s  %7.1f s, CPU %7.1f s, heap %6.2f MiB, live %3d MiB, anonymous %4d MiB",
			scheme, data, p.name, u.wall.Seconds(), u.cpu.Seconds(), float64(u.heap)/mib, u.live/mib, u.anonymous/mib)
		used = append(used, u)
	}
	ok(t, errors.Join(l.db.Close(), l.store.Close()))
	return used
}

func equal[T comparable](l *lifecycle, got, want T) {
	if got != want {
		l.Helper()
		l.Fatalf("got %+v, want %+v", got, want)
	}
}

// expect demands n of the dataset's users, each meeting a condition and each
// later in some order than the one before, and so all different.
func (l *lifecycle) expect(users iter.Seq2[*user, error], n int, meets func(*user) bool, order func(a, b *user) int) {
	l.Helper()
	var last *user
	for u, err := range users {
		if err != nil || *u != l.data.user(u.ID) || u.ID < 1 || u.ID > l.n || !meets(u) || last != nil && order(last, u) >= 0 {
			l.Fatalf("after %+v came %+v, %v", last, u, err)
		}
		last = u
		n--
	}
	if n != 0 {
		l.Fatalf("%d results are missing", n)
	}
}

func anyone(*user) bool     { return true }
func byKey(a, b *user) int  { return a.ID - b.ID }
func byTeam(a, b *user) int { return cmp.Or(a.Team-b.Team, byKey(a, b)) }

func (l *lifecycle) sample() user { return l.data.user(1 + l.random.IntN(l.n)) }

func (l *lifecycle) load() {
	n, err := l.users.Import(l.Context(), l.data.users())
	ok(l, err)
	equal(l, n, l.n)
}

func (l *lifecycle) get() {
	for range l.n / 100 {
		want := l.sample()
		got, err := l.users.Get(l.Context(), want.ID)
		ok(l, err)
		equal(l, *got, want)
	}
	_, err := l.users.Get(l.Context(), l.n+1)
	equal(l, errors.Is(err, mapper.ErrNotFound), true)
}

func (l *lifecycle) lookUp() {
	for range l.n / 2000 {
		want := l.sample()
		l.expect(l.users.Where(mapper.Eq("Email", want.Email)).All(l.Context()), 1, func(u *user) bool { return *u == want }, byKey)
		l.expect(l.users.Where(mapper.Eq("Team", want.Team)).OrderBy("ID").All(l.Context()), teamSize, func(u *user) bool { return u.Team == want.Team }, byKey)
	}
}

// ranges reads half of the keys, and by an index half of a small store or a fiftieth of a large one.
func (l *lifecycle) ranges() {
	l.expect(l.users.Where(mapper.Gt("ID", l.n/2)).OrderBy("ID").All(l.Context()), l.n/2, func(u *user) bool { return u.ID > l.n/2 }, byKey)
	teams := max(min(l.n/2, 10_000), l.n/50) / teamSize
	l.expect(l.users.Where(mapper.Lt("Team", teams)).OrderBy("Team").All(l.Context()), teams*teamSize, func(u *user) bool { return u.Team < teams }, byTeam)
}

// count counts by the keys, by an index and by a scan.
func (l *lifecycle) count() {
	for _, q := range []mapper.Query[user]{l.users.Where(mapper.Gt("ID", teamSize)), l.users.Where(mapper.Ge("Team", 1)), l.users.Where(mapper.Ge("Score", teamSize))} {
		n, err := q.Count(l.Context())
		ok(l, err)
		equal(l, n, l.n-teamSize)
	}
}

func (l *lifecycle) all() {
	l.expect(l.users.Where().OrderBy("ID").All(l.Context()), l.n, anyone, byKey)
}

func (l *lifecycle) page() {
	l.expect(func(yield func(*user, error) bool) {
		for cursor, more := "", true; more; more = cursor != "" {
			page, next, err := l.users.Where().Page(l.Context(), cursor, 500)
			ok(l, err)
			cursor = next
			if slices.ContainsFunc(page, func(u *user) bool { return !yield(u, nil) }) {
				return
			}
		}
	}, l.n, anyone, byKey)
}

func (l *lifecycle) sort() {
	const best = 100
	l.expect(l.users.Where().OrderBy("-Score").Limit(best).All(l.Context()), best,
		func(u *user) bool { return u.Score >= l.n-best }, func(a, b *user) int { return b.Score - a.Score })
}

func (l *lifecycle) export() {
	entities, err := untyped.Load(l.Context(), core.New(l.store))
	ok(l, err)
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(dump.Export(l.Context(), w, entities)) }()
	var directives []string
	l.expect(func(yield func(*user, error) bool) {
		lines := bufio.NewScanner(r)
		for lines.Scan() {
			var line struct {
				user
				Directive string `json:"$kvmap"`
			}
			if err := json.Unmarshal(lines.Bytes(), &line); line.Directive != "" {
				directives = append(directives, line.Directive)
			} else if !yield(&line.user, err) {
				return
			}
		}
		ok(l, lines.Err())
	}, l.n, anyone, byKey)
	equal(l, strings.Join(directives, " "), "export records end")
}

func (l *lifecycle) migrate() {
	ok(l, migrate.Run(l.Context(), l.db, []migrate.Step{{Name: "levels", Run: func(ctx context.Context, m *migrate.Migration) error {
		return migrate.Transform(ctx, m, func(old *user, next *migrated) error {
			next.Level = old.Score%7 + 1
			return nil
		})
	}}}))
}

func (l *lifecycle) addIndex() { l.scored = register[migrated](l, l.db, mapper.Tag("Score", "index")) }

// readBack checks every migrated record, and the new index.
func (l *lifecycle) readBack() {
	id := 0
	for u, err := range l.scored.Where().OrderBy("ID").All(l.Context()) {
		id++
		if err != nil || *u != l.data.migrated(id) {
			l.Fatalf("record %d is %+v, %v", id, u, err)
		}
	}
	equal(l, id, l.n)
	indexed := l.scored.Where(mapper.Ge("Score", 0))
	n, err := indexed.Count(l.Context())
	ok(l, err)
	equal(l, n, l.n)
	for range l.n / 1000 {
		want := l.sample()
		q := l.scored.Where(mapper.Eq("Score", want.Score))
		equal(l, strings.Contains(q.Explain(), "index Score"), true)
		got, err := q.First(l.Context())
		ok(l, err)
		equal(l, *got, l.data.migrated(want.ID))
	}
}

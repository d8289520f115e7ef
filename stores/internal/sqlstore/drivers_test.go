package sqlstore_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
	_ "github.com/kvmap/kvmap/stores/postgres"
	_ "github.com/kvmap/kvmap/stores/sqlite"
)

func TestMain(m *testing.M) { servertest.Main(m) }

// onEachDriver gives a test the URL of a new store, which ends in its namespace.
func onEachDriver(t *testing.T, test func(t *testing.T, url string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "sqlite:"+filepath.Join(t.TempDir(), "app.db")+"?namespace=app") })
	t.Run("postgres", func(t *testing.T) {
		test(t, servertest.Shared(t, servertest.Postgres).BaseURL()+"&namespace=n"+strconv.FormatUint(rand.Uint64(), 36))
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(space, key string, value int) stores.Write {
	return stores.Write{Space: space, Key: []byte(key), Value: []byte(strconv.Itoa(value))}
}

func put(space, key string, value int) *stores.Batch {
	return &stores.Batch{Writes: []stores.Write{write(space, key, value)}}
}

// read returns a number, 0 if it is absent, with the check that it stays so.
func read(ctx context.Context, s stores.Store, space, key string) (n int, check stores.Check, err error) {
	check = stores.Check{Kind: stores.Absent, Space: space, Key: []byte(key)}
	err = s.Get(ctx, []stores.Key{{Space: space, Bytes: check.Key, Stamp: true}}, func(_ int, e stores.Entry) (err error) {
		check.Kind = stores.Unchanged
		check.Stamp = e.Stamp
		n, err = strconv.Atoi(string(e.Value))
		return err
	})
	return n, check, err
}

func wantValue(t *testing.T, s stores.Store, space, key string, want int) {
	t.Helper()
	if got, _, err := read(t.Context(), s, space, key); got != want || err != nil {
		t.Errorf("%s %s: got %d and error %v, want %d", space, key, got, err, want)
	}
}

func TestReadOnlyStoreReadsAndRefusesWrites(t *testing.T) {
	onEachDriver(t, func(t *testing.T, url string) {
		writer := servertest.Open(t, url, stores.Options{})
		must(t, writer.Commit(t.Context(), put("users", "a", 1)))
		must(t, writer.Close())

		s := servertest.Open(t, url, stores.Options{ReadOnly: true})
		wantValue(t, s, "users", "a", 1)
		must(t, s.Commit(t.Context(), &stores.Batch{Checks: []stores.Check{{Kind: stores.Present, Space: "users", Key: []byte("a")}}}))
		for _, err := range []error{s.Commit(t.Context(), put("users", "a", 2)), s.DropSpace(t.Context(), "users")} {
			if !errors.Is(err, stores.ErrInvalid) {
				t.Errorf("got %v, want ErrInvalid", err)
			}
		}
	})
}

func TestNamespacesAreApart(t *testing.T) {
	onEachDriver(t, func(t *testing.T, url string) {
		for i, suffix := range []string{"", "a", "A", "_a"} {
			s := servertest.Open(t, url+suffix, stores.Options{})
			wantValue(t, s, "users", "a", 0)
			must(t, s.Commit(t.Context(), put("users", "a", i+1)))
			if spaces, err := s.Spaces(t.Context()); !slices.Equal(spaces, []string{"users"}) {
				t.Errorf("got the spaces %q and error %v, want only users", spaces, err)
			}
		}
	})
}

func TestBadParametersAreNamed(t *testing.T) {
	onEachDriver(t, func(t *testing.T, url string) {
		for suffix, want := range map[string]string{
			".b": "namespace", strings.Repeat("n", 57): "namespace", "&namespaec=a": "namespaec", "&durability=none": "durability",
		} {
			if _, err := stores.Open(t.Context(), url+suffix, stores.Options{}); !errors.Is(err, stores.ErrInvalid) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want an ErrInvalid that names %s", suffix, err, want)
			}
		}
	})
}

func TestTablesThatAnotherStoreCreatesAndDropsAreNoticed(t *testing.T) {
	onEachDriver(t, func(t *testing.T, url string) {
		ctx := t.Context()
		other := servertest.Open(t, url, stores.Options{})
		for name, sees := range map[string]func(stores.Store) (bool, error){
			"Get": func(s stores.Store) (bool, error) { n, _, err := read(ctx, s, "users", "a"); return n > 0, err },
			"Count": func(s stores.Store) (bool, error) {
				n, err := s.Count(ctx, stores.Range{Space: "users"})
				return n > 0, err
			},
			"Scan": func(s stores.Store) (bool, error) {
				visits := 0
				_, err := s.Scan(ctx, []stores.Range{{Space: "kept"}, {Space: "users"}}, func(int, stores.Entry) (bool, error) { visits++; return true, nil })
				return visits != 1, err
			},
			"Commit": func(s stores.Store) (bool, error) {
				b := put("kept", "a", 2)
				b.Checks = []stores.Check{{Kind: stores.Absent, Space: "users", Key: []byte("a")}}
				must(t, other.Commit(ctx, put("kept", "a", 1)))
				if err := s.Commit(ctx, b); !errors.Is(err, stores.ErrConflict) {
					return false, err
				}
				wantValue(t, s, "kept", "a", 1)
				return true, nil
			},
		} {
			s := servertest.Open(t, url, stores.Options{})
			must(t, s.Commit(ctx, put("kept", "a", 1)))
			for _, there := range []bool{false, true, false, true} {
				must(t, other.DropSpace(ctx, "users"))
				if there {
					must(t, other.Commit(ctx, put("users", "a", 1)))
				}
				if got, err := sees(s); got != there || err != nil {
					t.Errorf("%s: got %t and error %v, want %t", name, got, err, there)
				}
			}
			must(t, other.DropSpace(ctx, "users"))
			must(t, s.Commit(ctx, put("users", "a", 3)))
			wantValue(t, other, "users", "a", 3)
		}
	})
}

const (
	processes, goroutines, rounds = 3, 3, 15
	childURL                      = "KVMAP_TEST_CHILD_URL"
)

// Each round counts itself twice: in a counter, and by adding a ticket that is
// numbered by a scan of the tickets. All start on a store without tables.
func TestProcessesLoseNoUpdate(t *testing.T) {
	if url := os.Getenv(childURL); url != "" {
		runChild(t, servertest.Open(t, url, stores.Options{}))
		return
	}
	onEachDriver(t, func(t *testing.T, url string) {
		var wg sync.WaitGroup
		for range processes {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProcessesLoseNoUpdate$")
			child.Env = append(os.Environ(), childURL+"="+url)
			wg.Go(func() {
				if out, err := child.CombinedOutput(); err != nil {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
		wg.Wait()
		s := servertest.Open(t, url, stores.Options{})
		wantValue(t, s, "counters", "n", processes*goroutines*rounds)
		var numbers []string
		_, err := s.Scan(t.Context(), []stores.Range{{Space: "tickets"}}, func(_ int, e stores.Entry) (bool, error) {
			numbers = append(numbers, string(e.Value))
			return true, nil
		})
		slices.Sort(numbers)
		if len(slices.Compact(numbers)) != processes*goroutines*rounds {
			t.Errorf("got the tickets %v and error %v, want each number once", numbers, err)
		}
	})
}

func runChild(t *testing.T, s stores.Store) {
	var wg sync.WaitGroup
	for g := range goroutines {
		wg.Go(func() {
			for round := range rounds {
				for _, step := range []func() error{
					func() error { return increment(t.Context(), s, 100*g) },
					func() error { return takeTicket(t.Context(), s, fmt.Sprint(os.Getpid(), g, round)) },
				} {
					err := step()
					for errors.Is(err, stores.ErrConflict) {
						err = step()
					}
					if err != nil {
						t.Error(err)
					}
				}
			}
		})
	}
	wg.Wait()
}

// increment pads its commit with writes, so that large ones meet small ones.
func increment(ctx context.Context, s stores.Store, padding int) error {
	n, check, err := read(ctx, s, "counters", "n")
	if err != nil {
		return err
	}
	b := put("counters", "n", n+1)
	b.Checks = []stores.Check{check}
	for i := range padding {
		b.Writes = append(b.Writes, write("counters", strconv.Itoa(i), 0))
	}
	return s.Commit(ctx, b)
}

func takeTicket(ctx context.Context, s stores.Store, holder string) error {
	all := stores.Range{Space: "tickets", Stamp: true}
	taken := 0
	scanned, err := s.Scan(ctx, []stores.Range{all}, func(int, stores.Entry) (bool, error) { taken++; return true, nil })
	if err != nil {
		return err
	}
	b := put("tickets", holder, taken)
	b.Checks = []stores.Check{all.Covered(scanned[0])}
	return s.Commit(ctx, b)
}

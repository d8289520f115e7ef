package damage

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
)

var (
	long   = flag.Bool("long", false, "run 10,000 trials on each store")
	trials = flag.Int("trials", 40, "how many trials to run on each store, without -long")
	seed   = flag.Uint64("seed", 1, "chooses the damage")
)

// children is more than a small machine has cores, since they wait for syncs.
const children = 8

func TestDamageGivesNoWrongRecordAndSparesTheProcess(t *testing.T) {
	n := *trials
	if *long {
		n = 10_000
	} else if testing.Short() {
		n = min(n, 16)
	}
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			images := e.images(t)
			counts := tally{}
			for i, v := range e.run(t, images, n) {
				c := choose(images, *seed, i)
				counts.add(c, v)
				if v.Outcome > e.worst(c) {
					t.Errorf("-seed %d, trial %d: %v: %v: %s", *seed, i, c, v.Outcome, v.Detail)
				} else if (v.Outcome == hidden || v.Outcome == older) && !v.Reported && !e.leavesNoTrace(c) {
					t.Errorf("-seed %d, trial %d: %v: Verify reports nothing: %s", *seed, i, c, v.Detail)
				}
			}
			if all := counts[total]; all.outcomes[refused]+all.outcomes[corrupt] == 0 {
				t.Error("no damage was noticed")
			}
			t.Logf("%d trials, seed %d\n%v", n, *seed, counts)
		})
	}
}

// worst is what the documentation allows a corruption to do.
func (e engine) worst(c corruption) outcome {
	switch {
	case c.kind == truncate && c.offset == 0 && c.file == e.file: // an empty file is a new store
		return hidden
	case e.name == "sqlite" && c.kind == flip && c.offset == 18 && c.file == e.file:
		return unexplained // this marks a later format, for which SQLite says only that the file is read-only
	case e.name == "pebble":
		return corrupt
	case e.name == "bolt" && (c.kind == flip || c.image.State == "closed"):
		return hidden
	}
	return older
}

// leavesNoTrace reports whether the damaged files are ones that a sound store can have.
func (e engine) leavesNoTrace(c corruption) bool {
	emptied := c.kind == truncate && c.offset <= 1 && c.file == e.file // SQLite takes one byte for none
	return emptied || strings.HasSuffix(c.file, "-wal")                // unless later commits follow, damage is like a torn write
}

func TestAnUndamagedStoreIsJudgedHarmless(t *testing.T) {
	for _, e := range engines {
		for _, im := range e.images(t) {
			dir := t.TempDir()
			must(t, writeFiles(dir, im.Files))
			if v := try(t.Context(), e.url(dir)); v != (verdict{}) {
				t.Errorf("%s, %s: %+v", e.name, im.State, v)
			}
		}
	}
}

// run shares n trials among the children, and replaces each child that one ends.
func (e engine) run(t *testing.T, images []image, n int) []verdict {
	verdicts := make([]verdict, n)
	var running sync.WaitGroup
	for i := range children {
		dir := filepath.Join(t.TempDir(), "store")
		running.Go(func() {
			for j := (job{e.url(dir), dir, images, *seed, i * n / children, (i + 1) * n / children}); j.From < j.To; {
				some, err := j.run(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				j.From += copy(verdicts[j.From:], some)
			}
		})
	}
	running.Wait()
	return verdicts
}

// tally counts outcomes in all, and by kind of corruption, state and region.
type tally map[string]*row

type row struct{ outcomes, reported [outcomes]int }

const total = "all"

func (t tally) add(c corruption, v verdict) {
	for _, name := range []string{total, "by " + c.kind, "when " + c.image.State, "in " + c.region} {
		if t[name] == nil {
			t[name] = new(row)
		}
		t[name].outcomes[v.Outcome]++
		if v.Reported {
			t[name].reported[v.Outcome]++
		}
	}
}

func (t tally) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "trials (that Verify reports)")
	for o := range outcomes {
		fmt.Fprint(w, "\t", o)
	}
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Fprint(w, "\n", name)
		for o, n := range t[name].outcomes {
			fmt.Fprint(w, "\t", n)
			if t[name].reported[o] > 0 {
				fmt.Fprintf(w, " (%d)", t[name].reported[o])
			}
		}
	}
	_ = w.Flush() // a Builder does not fail
	return text.String()
}

//go:build amd64 || arm64

package crash_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
	"github.com/kvmap/kvmap/stores"
)

// pair is a bolt store's file and its log, which is nil if it is missing.
type pair struct{ file, log []byte }

func readPair(dir string) pair {
	file, _ := os.ReadFile(filepath.Join(dir, storeName))
	log, _ := os.ReadFile(filepath.Join(dir, storeName+logSuffix))
	return pair{file, log}
}

func (p pair) write(t *testing.T, dir string) (path string) {
	empty(t, dir)
	path = filepath.Join(dir, storeName)
	must(t, os.WriteFile(path, p.file, 0o600))
	if p.log != nil {
		must(t, os.WriteFile(path+logSuffix, p.log, 0o600))
	}
	return path
}

// victim is what a kill left, with what it can be mixed up with.
type victim struct {
	pair
	// older is from earlier in the life of the same log, and other has another log.
	older, other pair
	random       *rand.Rand
}

const sector = 512

func isZero(data []byte) bool { return bytes.Count(data, []byte{0}) == len(data) }

// usedSector picks a sector of the log that is not all zeros, more often than not the first of a block.
func (v *victim) usedSector() []byte {
	step := []int{sector, block, block}[v.random.IntN(3)]
	used := len(bytes.TrimRight(v.log, "\x00"))
	for {
		s := v.log[v.random.IntN(used)/step*step:][:sector]
		if !isZero(s) {
			return s
		}
	}
}

func (v *victim) flip(data []byte) { data[v.random.IntN(len(data))] ^= 1 << v.random.IntN(8) }

func (v *victim) metaPage() []byte { return v.file[v.random.IntN(2)*8<<10:][:sector] }

// logDamages are the kinds of damage. Those that can take away the log's last commit together with
// the header after it leave what an earlier crash would have, so they may give an older state.
var logDamages = []struct {
	name       string
	canHideEnd bool
	apply      func(*victim)
}{
	{"flipped bit", false, func(v *victim) { v.flip(bytes.TrimRight(v.usedSector(), "\x00")) }},
	{"zeroed sector", false, func(v *victim) { clear(v.usedSector()) }},
	{"swapped sectors", true, func(v *victim) {
		a := v.usedSector()
		b := v.usedSector()
		kept := bytes.Clone(a)
		copy(a, b)
		copy(b, kept)
	}},
	{"truncated log", false, func(v *victim) { v.log = v.log[:v.random.IntN(len(v.log)>>v.random.IntN(8))] }},
	{"missing log", false, func(v *victim) { v.log = nil }},
	{"another log", false, func(v *victim) { v.log = v.other.log }},
	{"older log", true, func(v *victim) { v.log = v.older.log }},
	{"another file", false, func(v *victim) { v.file = v.other.file }},
	{"older file", false, func(v *victim) { v.file = v.older.file }},
	{"flipped meta page", false, func(v *victim) { v.flip(v.metaPage()[:80]) }},
	{"zeroed meta page", false, func(v *victim) { clear(v.metaPage()) }},
	{"truncated file", false, func(v *victim) { v.file = v.file[:1+v.random.IntN(len(v.file)-1)] }},
}

// nextVictim kills the store until that leaves a log with commits.
func (r *logRig) nextVictim(t *testing.T, other pair) victim {
	const directCommits = 4
	for {
		var earlier []pair
		r.beforeCall = func() {
			if p := readPair(r.dir); len(p.log) > block && !isZero(p.log[block:][:sector]) {
				earlier = append(earlier, p)
			}
		}
		before := r.count
		hit := r.round(t, killed, []phase{appending, reusing, beside, laterStep, laterStep}[r.random.IntN(5)])
		left := readPair(r.dir)
		earlier = slices.DeleteFunc(earlier, func(p pair) bool { return !bytes.HasPrefix(left.log, p.log[:sector]) })
		if hit && r.promised > before+directCommits && len(earlier) > 0 {
			return victim{pair: left, older: earlier[r.random.IntN(len(earlier))], other: other, random: r.random}
		}
	}
}

// judge returns the outcome of opening a damaged store.
func (r *logRig) judge(t *testing.T, p pair) (string, error) {
	count, err := countAt(t.Context(), p.write(t, r.scratch), r.random.IntN(2) == 0)
	switch {
	case errors.Is(err, stores.ErrCorrupt):
		return "refused", nil
	case err != nil:
		return "", err
	case count < r.promised:
		return "older", nil
	}
	return "whole", nil
}

func TestDamageToBoltsLogIsRefusedOrHarmless(t *testing.T) {
	isolate(t, nil, func() {
		r := newLogRig(t)
		synctest.Test(t, r.damage)
	})
}

func (r *logRig) damage(t *testing.T) {
	victims := crash.Rounds(3, 500)
	outcomes := map[string]int{}
	v := r.nextVictim(t, pair{})
	for range victims {
		v = r.nextVictim(t, v.pair)
		for _, damage := range logDamages {
			damaged := v
			damaged.pair = pair{bytes.Clone(v.file), bytes.Clone(v.log)}
			damage.apply(&damaged)
			outcome, err := r.judge(t, damaged.pair)
			if err != nil || outcome == "older" && !damage.canHideEnd {
				t.Errorf("%s: %s %v", damage.name, outcome, err)
			}
			outcomes[damage.name+" "+outcome]++
		}
	}
	figures := ""
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		figures += fmt.Sprintf(", %s %d", name, outcomes[name])
	}
	t.Logf("rounds %d%s", victims*len(logDamages), figures)
}

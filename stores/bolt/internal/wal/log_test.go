package wal_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/stores/bolt/internal/wal"
)

const block = 4096

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T) (*wal.Log, string) {
	store := filepath.Join(t.TempDir(), "store")
	must(t, os.WriteFile(store, nil, 0o600))
	info, err := os.Stat(store)
	must(t, err)
	log, err := wal.Create(store+"-log", info)
	must(t, err)
	t.Cleanup(func() { log.Close() })
	return log, store + "-log"
}

func replay(path string, from wal.Position) (commits [][]byte, err error) {
	_, err = wal.Replay(path, from, false, func(commit []byte) error {
		commits = append(commits, commit)
		return nil
	})
	return commits, err
}

func TestTheLastTwoGenerationsSurviveInAFileThatStaysSmall(t *testing.T) {
	const maxCommits, maxCommit = 12, 20 * block
	random := rand.New(rand.NewPCG(1, 2))
	log, path := create(t)
	from := log.Last()
	var previous [][]byte
	for range 60 {
		start := log.Last()
		var current [][]byte
		for range 1 + random.IntN(maxCommits) {
			commit := bytes.Repeat([]byte{byte(random.Int())}, 1+random.IntN(maxCommit))
			must(t, log.Append([][]byte{commit[:len(commit)/2], commit[len(commit)/2:]}))
			current = append(current, commit)
		}
		got, err := replay(path, from)
		must(t, err)
		if want := slices.Concat(previous, current); !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %d commits, want %d with other contents", len(got), len(want))
		}
		log.Rotate()
		from = start
		previous = current
	}
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > 8*maxCommits*maxCommit {
		t.Errorf("the file has grown to %d bytes", info.Size())
	}
}

func TestDamageIsToldFromACrash(t *testing.T) {
	log, path := create(t)
	from := log.Last()
	commit := bytes.Repeat([]byte{7}, block) // two blocks with its header
	must(t, errors.Join(log.Append([][]byte{commit}), log.Append([][]byte{commit})))
	before, err := os.ReadFile(path)
	must(t, err)
	must(t, log.Append([][]byte{commit}))
	after, err := os.ReadFile(path)
	must(t, err)

	// A power cut in the third append leaves any of its two blocks.
	for written, want := range map[[2]bool]int{{false, false}: 2, {true, false}: 2, {false, true}: 2, {true, true}: 3} {
		torn := slices.Clone(before)
		for i, isWritten := range written {
			if isWritten {
				copy(torn[(5+i)*block:], after[(5+i)*block:][:block])
			}
		}
		must(t, os.WriteFile(path, torn, 0o600))
		if got, err := replay(path, from); len(got) != want || err != nil {
			t.Errorf("with the blocks %v: got %d commits (%v), want %d", written, len(got), err, want)
		}
	}

	// Once it has returned, damage to any block that is needed shows, as does any truncation.
	for i := range 7 {
		damaged := slices.Clone(after)
		damaged[i*block+10] ^= 1
		for _, content := range [][]byte{damaged, after[:(i+1)*block]} {
			must(t, os.WriteFile(path, content, 0o600))
			got, err := replay(path, from)
			if _, isDamage := errors.AsType[wal.Damage](err); !isDamage {
				t.Errorf("block %d of %d bytes: got %d commits and %v", i, len(content), len(got), err)
			}
		}
	}
}

func TestACommitMayHoldACopyOfItsLog(t *testing.T) {
	log, path := create(t)
	from := log.Last()
	must(t, log.Append([][]byte{[]byte("first")}))
	content, err := os.ReadFile(path)
	must(t, err)
	const headerSize = 32
	aligned := content[headerSize : 3*block]
	must(t, log.Append([][]byte{aligned}))
	got, err := replay(path, from)
	if err != nil || len(got) != 2 || !bytes.Equal(got[1], aligned) {
		t.Errorf("got %d commits (%v)", len(got), err)
	}
}

package bolt_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/bolt"
)

var flips = flag.Int("flips", 100, "how many damaged files to try")

const pageSize = 8 << 10

// sample returns a file without spare bytes, and the offset of its branch page.
func sample(t *testing.T) (content []byte, branch int) {
	path := tempPath(t)
	s := open(t, path)
	for i := range 3 {
		b := entries(100*i, 100)
		b.Writes = append(b.Writes, stores.Write{Space: "small", Key: []byte{byte(i)}, Expires: 1 << 50})
		must(t, s.Commit(t.Context(), b))
	}
	var backup bytes.Buffer
	must(t, errors.Join(s.Backup(t.Context(), &backup), s.Close()))
	withBBolt(t, path, func(tx *bbolt.Tx) error {
		branch = int(tx.Bucket([]byte("s")).Root()) * pageSize
		return nil
	})
	return backup.Bytes(), branch
}

// exercise makes each kind of call, and returns the errors.
func exercise(t *testing.T, s stores.Store) []error {
	ctx := t.Context()
	_, scanned := s.Scan(ctx, []stores.Range{{Space: "s", Stamp: true}, {Space: "s", Reverse: true}, {Space: "small"}},
		func(int, stores.Entry) (bool, error) { return true, nil })
	_, listed := s.Spaces(ctx)
	deletes := entries(50, 200)
	for i := range deletes.Writes {
		deletes.Writes[i].Delete = true
	}
	return slices.DeleteFunc([]error{
		scanned, listed,
		s.Get(ctx, []stores.Key{{Space: "s", Bytes: []byte("00000007"), Stamp: true}}, func(int, stores.Entry) error { return nil }),
		s.Commit(ctx, entries(0, 310)), s.Commit(ctx, deletes), s.DropSpace(ctx, "s"), s.Close(),
	}, func(err error) bool { return err == nil })
}

func openAndExercise(t *testing.T, path string, content []byte) []error {
	must(t, os.WriteFile(path, content, 0o600))
	s, err := bolt.Open(t.Context(), path, stores.Options{})
	if err != nil {
		return []error{err}
	}
	return exercise(t, s)
}

func wantCorrupt(t *testing.T, what any, errs []error) {
	t.Helper()
	if len(errs) == 0 || slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, stores.ErrCorrupt) }) {
		t.Errorf("%v gave %q, want ErrCorrupt", what, errs)
	}
}

func TestATruncatedFileIsCorrupt(t *testing.T) {
	content, _ := sample(t)
	for _, size := range []int{1, 100, 4096, pageSize, 2 * pageSize, 3 * pageSize, len(content) / 2, len(content) - 1} {
		wantCorrupt(t, size, openAndExercise(t, tempPath(t), content[:size]))
	}
}

func TestAFileTruncatedWhileOpenIsCorrupt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot be truncated")
	}
	content, _ := sample(t)
	for _, size := range []int64{0, 2 * pageSize} {
		path := fileWith(t, content)
		s := open(t, path)
		must(t, os.Truncate(path, size))
		wantCorrupt(t, size, exercise(t, s))
	}
}

func TestDamageThatWouldKillTheProcessIsCorrupt(t *testing.T) {
	content, branch := sample(t)
	order := binary.NativeEndian
	leaf := int(order.Uint64(content[branch+24:])) * pageSize
	freelist := int(order.Uint64(content[48:])) * pageSize
	for name, damage := range map[string]func(file []byte){
		"a branch that is its own child": func(file []byte) { copy(file[branch+24:], file[branch:branch+8]) },
		"a leaf of a billion pages":      func(file []byte) { order.PutUint32(file[leaf+12:], 1<<30) },
		"a zeroed leaf":                  func(file []byte) { clear(file[leaf:][:pageSize]) },
		"a used page that is free":       func(file []byte) { copy(file[freelist+16:], file[leaf:leaf+8]) },
		"a trillion free pages": func(file []byte) {
			order.PutUint16(file[freelist+10:], 0xFFFF)
			order.PutUint64(file[freelist+16:], 1<<40)
		},
	} {
		file := bytes.Clone(content)
		damage(file)
		wantCorrupt(t, name, openAndExercise(t, tempPath(t), file))
	}
}

func TestAnEntryMarkedAsABucketIsNotEntered(t *testing.T) {
	content, branch := sample(t)
	content[int(binary.NativeEndian.Uint64(content[branch+24:]))*pageSize+16] ^= 1
	path := fileWith(t, content)
	wantCorrupt(t, "compacting", []error{bolt.Compact(path, tempPath(t))})
	wantCorrupt(t, "dropping", []error{open(t, path).DropSpace(t.Context(), "s")})
}

func TestAFlippedBitIsCorruptOrHarmlessToTheProcess(t *testing.T) {
	content, _ := sample(t)
	random, path, noticed := rand.New(rand.NewPCG(1, 2)), tempPath(t), 0
	for range *flips {
		file := bytes.Clone(content)
		at := random.IntN(len(file)/pageSize)*pageSize + random.IntN(1<<random.IntN(10)) // mostly in headers
		file[at] ^= 1 << random.IntN(8)
		errs := slices.DeleteFunc(openAndExercise(t, path, file), func(err error) bool { // the mark of the format may be hit
			return errors.Is(err, stores.ErrUnsupported) || errors.Is(err, stores.ErrInvalid)
		})
		if len(errs) > 0 {
			wantCorrupt(t, at, errs)
			noticed++
		}
	}
	if noticed == 0 {
		t.Error("no damage was noticed")
	}
}

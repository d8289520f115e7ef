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

func TestALeafWithWrongSizesIsNotRewritten(t *testing.T) {
	content, branch := sample(t)
	leaf := int(binary.NativeEndian.Uint64(content[branch+16+16+8:])) * pageSize // the second
	first := leaf + 16 + int(binary.NativeEndian.Uint32(content[leaf+20:]))
	emptying := entries(0, 300)
	emptying.Writes = slices.DeleteFunc(emptying.Writes, func(w stores.Write) bool { return bytes.Compare(w.Key, content[first:first+8]) >= 0 })[1:]
	for i := range emptying.Writes {
		emptying.Writes[i].Delete = true
	}
	for name, at := range map[string]int{"count": leaf + 11, "span": leaf + 15, "key size": leaf + 27, "value size": leaf + 31, "first key": first + 7} {
		file := bytes.Clone(content)
		file[at] ^= 0x40
		s, err := bolt.Open(t.Context(), fileWith(t, file), stores.Options{})
		if err != nil && name == "span" { // Open reads it if a free page follows
			continue
		}
		must(t, err)
		wantCorrupt(t, name, []error{s.Commit(t.Context(), entries(0, 300))})
		wantCorrupt(t, name+", in the leaf to merge with", []error{s.Commit(t.Context(), emptying)})
		must(t, errors.Join(s.Commit(t.Context(), entries(299, 1)), s.Close()))
	}
}

func TestASpaceWithADamagedNameDoesNotVanish(t *testing.T) {
	content, _ := sample(t)
	wantCorrupt(t, "the name", openAndExercise(t, tempPath(t), bytes.ReplaceAll(content, []byte("small"), []byte("smalm"))))
}

// lastCommit returns a file whose last commit took it from 1 entry to 2, as a kill
// and as Close leave it, and the offset of that commit's meta page.
func lastCommit(t *testing.T) (before, killed, closed []byte, meta int) {
	path := tempPath(t)
	s := open(t, path)
	after := func(err error) []byte {
		must(t, err)
		content, err := os.ReadFile(path)
		must(t, err)
		return content
	}
	before = after(s.Commit(t.Context(), entries(0, 1)))
	killed = after(s.Commit(t.Context(), entries(1, 1)))
	closed = after(s.Close())
	if bytes.Equal(before[:pageSize], killed[:pageSize]) {
		meta = pageSize
	}
	return before, killed, closed, meta
}

func entriesIn(t *testing.T, content []byte) int {
	s := open(t, fileWith(t, content))
	n, err := s.Count(t.Context(), stores.Range{Space: "s"})
	must(t, errors.Join(err, s.Close()))
	return n
}

func TestADamagedMetaPageLosesNoCommit(t *testing.T) {
	_, killed, closed, meta := lastCommit(t)
	for at := 16; at < 80; at += 7 {
		file := bytes.Clone(killed)
		file[meta+at] ^= 1 << (at % 8)
		_, err := bolt.Open(t.Context(), fileWith(t, file), stores.Options{ReadOnly: true})
		wantCorrupt(t, "reading only", []error{err})
		if n := entriesIn(t, file); n != 2 {
			t.Errorf("a flip in byte %d leaves %d entries", at, n)
		}
	}
	for page := range 2 {
		file := bytes.Clone(closed)
		clear(file[page*pageSize:][:pageSize])
		if n := entriesIn(t, file); n != 2 {
			t.Errorf("a closed file without page %d has %d entries", page, n)
		}
	}
}

func TestATornMetaPageStillOpens(t *testing.T) {
	before, killed, _, meta := lastCommit(t)
	for written := 16; written < 80; written += 3 {
		file := bytes.Clone(killed)
		copy(file[meta+written:], before[meta+written:meta+80])
		if n := entriesIn(t, file); n != 1 && n != 2 {
			t.Errorf("a write of %d bytes leaves %d entries", written, n)
		}
	}
}

func TestASoundFileIsNeverTakenForDamaged(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := tempPath(t)
	for range *flips / 4 {
		s := open(t, path)
		for range 3 {
			var b stores.Batch
			from := random.IntN(600)
			deletes := random.IntN(2) == 0
			for n := from; n < from+random.IntN(2000); n += 1 + random.IntN(10)/9 {
				w := stores.Write{Space: "s", Key: append(binary.BigEndian.AppendUint16(nil, uint16(n)), make([]byte, n%9*n%3000)...), Delete: deletes}
				if !deletes {
					w.Value = make([]byte, random.IntN(1<<random.IntN(15)))
				}
				b.Writes = append(b.Writes, w)
			}
			must(t, s.Commit(t.Context(), &b))
			must(t, scanAll(t, s, stores.Range{Space: "s", Start: binary.BigEndian.AppendUint16(nil, uint16(random.IntN(2000)))}))
		}
		must(t, errors.Join(s.CheckIntegrity(t.Context()), s.Close(), bolt.Compact(path, tempPath(t))))
	}
}

func TestAFlippedBitIsCorruptOrHarmlessToTheProcess(t *testing.T) {
	content, _ := sample(t)
	random := rand.New(rand.NewPCG(1, 2))
	path := tempPath(t)
	noticed := 0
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

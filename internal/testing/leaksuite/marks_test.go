package leaksuite_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

// Every value that must stay secret holds one of the marks. The text is as short as the part of a value that an error shows.
const (
	textMark   = "ZqXjVkWy"
	numberMark = int64(0x5eedc0de5eed1234)
)

// forms returns the bytes that give a mark away. Tuples and msgpack hold text as it is, and
// a large integer in big-endian order.
func forms() [][]byte {
	plain := [][]byte{
		[]byte(textMark),
		[]byte(strings.ToLower(textMark)),
		[]byte(strconv.FormatInt(numberMark, 10)[:14]),
		binary.BigEndian.AppendUint64(nil, uint64(numberMark))[:7],
		binary.LittleEndian.AppendUint64(nil, uint64(numberMark))[1:],
	}
	var all [][]byte
	for _, mark := range plain {
		inverted := bytes.Clone(mark) // as in a descending column
		for i := range inverted {
			inverted[i] = ^inverted[i]
		}
		all = append(all, mark, inverted, hex.AppendEncode(nil, mark))
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			for shift := range 3 {
				// The characters at either end depend on the bytes around the mark too.
				encoded := encoding.AppendEncode(nil, append(make([]byte, shift), mark...))
				all = append(all, encoded[(8*shift+5)/6:8*(shift+len(mark))/6])
			}
		}
	}
	return all
}

// evidence collects what an outsider may see, by where it was found.
type evidence struct {
	mu     sync.Mutex
	pieces map[string][][]byte
}

func (e *evidence) add(source string, pieces ...[]byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pieces == nil {
		e.pieces = map[string][][]byte{}
	}
	for _, piece := range pieces {
		e.pieces[source] = append(e.pieces[source], bytes.Clone(piece))
	}
}

// addError adds each error of a chain, as a logger might print it.
func (e *evidence) addError(source string, err error) {
	if err == nil {
		return
	}
	e.add(source, fmt.Appendf(nil, "%v %+v", err, err))
	e.addError(source, errors.Unwrap(err))
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, cause := range joined.Unwrap() {
			e.addError(source, cause)
		}
	}
}

func (e *evidence) addFiles(t *testing.T, source, dir string) {
	ok(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
			e.add(source, bytes.TrimRight(content, "\x00"))
		}
		if errors.Is(err, fs.ErrNotExist) { // the store has just removed it
			return nil
		}
		return err
	}))
}

func (e *evidence) addSpaces(t *testing.T, store stores.Store) {
	for _, space := range must(store.Spaces(t.Context()))(t) {
		for r := (stores.Range{Space: space}); ; {
			scanned := must(store.Scan(t.Context(), []stores.Range{r}, func(_ int, entry stores.Entry) (bool, error) {
				e.add("spaces", entry.Key, entry.Value)
				return true, nil
			}))(t)
			if r.Resume = scanned[0].Resume; r.Resume == nil {
				break
			}
		}
	}
}

func (e *evidence) sources() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.pieces))
}

// marked returns the text around a mark in a source, or nil if it has none.
func (e *evidence) marked(source string) []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := bytes.Join(e.pieces[source], []byte("\n"))
	for _, form := range forms() {
		if i := bytes.Index(all, form); i >= 0 {
			return all[max(i-100, 0):min(i+40, len(all))]
		}
	}
	return nil
}

// recorder adds each request to a store to the evidence. That covers what is stored only for
// a time, such as the progress of an index build, and the ranges that a shared turn would store.
type recorder struct {
	stores.Store
	seen *evidence
}

// addKey leaves out the targets of references, which are looked up by their clear keys.
func (r recorder) addKey(space string, key []byte) {
	if space != "clinics" {
		r.seen.add("requests", key)
	}
}

func (r recorder) Get(ctx context.Context, keys []stores.Key, visit func(int, stores.Entry) error) error {
	for _, key := range keys {
		r.addKey(key.Space, key.Bytes)
	}
	return r.Store.Get(ctx, keys, visit)
}

func (r recorder) Scan(ctx context.Context, ranges []stores.Range, visit func(int, stores.Entry) (bool, error)) ([]stores.Scanned, error) {
	for _, each := range ranges {
		r.seen.add("requests", each.Start, each.End, each.Resume)
	}
	return r.Store.Scan(ctx, ranges, visit)
}

func (r recorder) Count(ctx context.Context, within stores.Range) (int, error) {
	r.seen.add("requests", within.Start, within.End)
	return r.Store.Count(ctx, within)
}

func (r recorder) Commit(ctx context.Context, b *stores.Batch) error {
	for _, w := range b.Writes {
		r.seen.add("requests", w.Key, w.Value)
	}
	for _, c := range b.Checks {
		r.addKey(c.Space, c.Key)
	}
	for _, a := range b.Appends {
		r.seen.add("change log", a.Value)
	}
	return r.Store.Commit(ctx, b)
}

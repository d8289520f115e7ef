package logentry_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/logentry"
)

var header = logentry.Header{Kind: logentry.Changes, Time: 0x0102, Generation: 3}

func entryOf(changes ...logentry.Change) []byte {
	entry := logentry.Begin(nil, header)
	for _, c := range changes {
		entry = c.AppendTo(entry)
	}
	return logentry.Seal(entry)
}

func same(a, b logentry.Change) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Old, b.Old) && bytes.Equal(a.New, b.New)
}

func TestTheBytesAreAsSpecified(t *testing.T) {
	entry := entryOf(
		logentry.Change{Key: []byte("k"), New: []byte("11111abc")},
		logentry.Change{Key: []byte("k"), Old: []byte("11111abc"), New: []byte("22222aXc")},
	)
	clear(entry[:8]) // the random tag
	const want = "0000000000000000" + "16a4abac" + "01" + "0000000000000102" + "0000000000000003" +
		"016b" + "083131313131616263" + "00" +
		"016b" + "083232323232615863" + "06313131313162" + "01" + "01"
	if got := hex.EncodeToString(logentry.Seal(entry)); got != want {
		t.Errorf("got %s", got)
	}
}

func TestChangesComeBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(most int) []byte {
		b := make([]byte, random.IntN(most))
		for i := range b {
			b[i] = byte(random.IntN(2))
		}
		return b
	}
	for range 5000 {
		start := some(1 << random.IntN(10))
		end := some(1 << random.IntN(10))
		c := logentry.Change{Key: some(5), Old: slices.Concat(start, some(9), end), New: slices.Concat(start, some(9), end)}
		changes := []logentry.Change{c, {Key: c.Key, Old: c.Old}, {Key: c.Key, New: c.New}}
		h, got, err := logentry.Open(entryOf(changes...))
		if err != nil || h != header || !slices.EqualFunc(got, changes, same) {
			t.Fatalf("%x: got %+v, %x, %v", changes, h, got, err)
		}
		if size := len(c.AppendTo(nil)); size > c.MaxSize() {
			t.Fatalf("%x takes %d bytes, and MaxSize is %d", c, size, c.MaxSize())
		}
	}
}

func TestDamageIsFound(t *testing.T) {
	entry := entryOf(logentry.Change{Key: []byte("k"), Old: []byte("11111abc"), New: []byte("22222aXc")})
	for i := range entry {
		flipped := slices.Clone(entry)
		flipped[i] ^= 0x40
		damaged := [][]byte{flipped, entry[:i]}
		if i > logentry.HeaderSize { // cut short, under a checksum that fits
			damaged = append(damaged, logentry.Seal(slices.Clone(entry[:i])))
		}
		for _, d := range damaged {
			if _, _, err := logentry.Open(d); !errors.Is(err, errs.ErrCorrupt) {
				t.Errorf("%x: got %v", d, err)
			}
		}
	}
}

package stores_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/stores"
)

func TestAdmitHoldsABatchToEachLimit(t *testing.T) {
	b := &stores.Batch{
		Checks: []stores.Check{{Kind: stores.RangeUnchanged, Space: "s", Key: []byte("a"), End: []byte("zz")}},
		Writes: []stores.Write{{Space: "s", Key: []byte("k")}, {Space: "s", Key: []byte("key"), Value: []byte("value")}},
	}
	for caps, want := range map[stores.Capabilities]string{
		{}: "",
		{MaxKey: 3, MaxValue: 5, MaxBatchOps: 3, MaxBatchBytes: 31}: "",
		{MaxKey: 2}:         "a key has 3 bytes, and the store's limit is 2",
		{MaxValue: 4}:       "a value has 5 bytes, and the store's limit is 4",
		{MaxBatchOps: 2}:    "3 checks and writes, and the store's limit is 2",
		{MaxBatchBytes: 30}: "31 bytes, and the store's limit is 30",
	} {
		caps.Ordered = true
		caps.Atomic = true
		err := caps.Admit(b)
		if want == "" && err != nil || want != "" && (!errors.Is(err, stores.ErrTooLarge) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v: got %v, want %q", caps, err, want)
		}
	}
}

func TestAdmitRefusesMalformedWrites(t *testing.T) {
	caps := stores.Capabilities{Atomic: true}
	key := []byte("k")
	good := stores.Write{Space: "!" + strings.Repeat("~", stores.MaxSpace-1), Key: key}
	if err := caps.Admit(&stores.Batch{Writes: []stores.Write{good}}); err != nil {
		t.Errorf("the longest name: %v", err)
	}
	for _, bad := range []stores.Write{
		{Space: "s"}, {Space: "s", Delete: true}, {Key: key}, {Space: good.Space + "~", Key: key},
		{Space: "a b", Key: key}, {Space: "\x7f", Key: key}, {Space: "é", Key: key},
	} {
		for _, writes := range [][]stores.Write{{bad}, {good, bad}} {
			if err := caps.Admit(&stores.Batch{Writes: writes}); !errors.Is(err, stores.ErrInvalid) {
				t.Errorf("%+v: got %v, want ErrInvalid", writes, err)
			}
		}
	}
}

func TestAdmitHoldsAShardedStoreToOneKey(t *testing.T) {
	k := []byte("k")
	other := []byte("other")
	check := stores.Check{Kind: stores.Absent, Space: "s", Key: k}
	write := stores.Write{Space: "s", Key: k}
	if err := (stores.Capabilities{}).Admit(&stores.Batch{Checks: []stores.Check{check, check}, Writes: []stores.Write{write}}); err != nil {
		t.Errorf("one key: %v", err)
	}
	for _, b := range []stores.Batch{
		{Writes: []stores.Write{write, {Space: "s", Key: other}}},
		{Checks: []stores.Check{check, {Kind: stores.Absent, Space: "s", Key: other}}},
		{Checks: []stores.Check{check}, Writes: []stores.Write{{Space: "t", Key: k}}},
		{Checks: []stores.Check{{Kind: stores.RangeUnchanged, Space: "s", Key: k}}},
	} {
		if err := (stores.Capabilities{}).Admit(&b); !errors.Is(err, stores.ErrUnsupported) {
			t.Errorf("%+v: got %v, want ErrUnsupported", b, err)
		}
	}
}

func TestCheckErrorIsAConflict(t *testing.T) {
	if err := error(&stores.CheckError{Index: 2}); !errors.Is(err, stores.ErrConflict) || !strings.Contains(err.Error(), "check 2") {
		t.Errorf("got %v, want an ErrConflict that names check 2", err)
	}
}

package vold

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func TestALookupThatStartsOverCountsItsReplyOnce(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := mapper.New(t.Context(), mock.NewStore())
	check(err)
	defer db.Close()
	d, err := openDirectory(t.Context(), db, time.Hour, false)
	check(err)
	var records []*record
	size := 0
	for size <= bytesPerScan {
		r := &record{ID: recordID{Scope: "/", Name: "k", Source: fmt.Sprint(size)}, Values: []string{strings.Repeat("v", maxRecord/2)}}
		records = append(records, r)
		size += r.size()
	}
	check(d.put(t.Context(), records, nil, nil))
	memory := &memoryShare{total: new(atomic.Int64)}
	_, err = d.lookUp(t.Context(), records[:1], memory)
	check(err)
	if memory.size != size {
		t.Errorf("a reply of %d bytes counts for %d", size, memory.size)
	}
}

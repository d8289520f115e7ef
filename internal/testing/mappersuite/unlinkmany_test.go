package mappersuite_test

import (
	"slices"
	"testing"

	"github.com/kvmap/kvmap/mock"
)

func TestUnlinkingManyMembersReadsTheirListOnce(t *testing.T) {
	type member struct {
		_  struct{} `kv:"entity=members"`
		ID int      `kv:"key"`
	}
	type club struct {
		_       struct{} `kv:"entity=clubs"`
		ID      int      `kv:"key"`
		Members []int    `kv:"ref=members,ondelete=unlink"`
	}
	db, store := mockedDB(t)
	members := register[member, int](t, db)
	clubs := register[club, int](t, db)
	var keys []int
	qImport(t, members, 3000, func(int) *member {
		keys = append(keys, len(keys)+1)
		return &member{ID: len(keys)}
	})
	ok(t, clubs.Put(t.Context(), &club{ID: 1, Members: keys}))
	store.ResetCalls()
	ok(t, members.Delete(t.Context(), keys[1:]...))
	gets := 0
	for _, call := range store.Calls() {
		if call.Op == mock.Get && slices.Contains(call.Spaces, "clubs") {
			gets += call.Keys
		}
	}
	wantEqual(t, gets, 1)
	left, err := clubs.Get(t.Context(), 1)
	ok(t, err)
	wantEqual(t, left.Members, []int{1})
}

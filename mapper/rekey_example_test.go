package mapper_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func ExampleDB_Rekey() {
	type Note struct {
		_    struct{} `kv:"entity=notes,encrypt"`
		ID   int64    `kv:"key,auto"`
		Text string
	}
	ctx := context.Background()
	store := mock.NewStore()
	start := func(keys ...[]byte) (*mapper.DB, *mapper.Collection[Note, int64]) {
		db, err := mapper.New(ctx, store.Reopen(), mapper.EncryptionKeys(keys...))
		if err != nil {
			log.Fatal(err)
		}
		notes, err := mapper.Register[Note, int64](ctx, db)
		if err != nil {
			log.Fatal(err)
		}
		return db, notes
	}
	oldKey := bytes.Repeat([]byte{1}, 32) // real keys are random
	newKey := bytes.Repeat([]byte{2}, 32)

	_, notes := start(oldKey)
	if err := notes.Insert(ctx, &Note{Text: "written under the old key"}); err != nil {
		log.Fatal(err)
	}

	db, _ := start(newKey, oldKey)
	if err := db.Rekey(ctx); err != nil {
		log.Fatal(err)
	}

	_, notes = start(newKey)
	note, err := notes.Get(ctx, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(note.Text)
	// Output: written under the old key
}

package types_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/mock"
)

func Example_nullableColumn() {
	type Contact struct {
		_     struct{}       `kv:"entity=contacts"`
		Name  string         `kv:"key"`
		Phone sql.NullString `kv:"unique"`
		Age   sql.NullInt64  `kv:"index"`
	}

	ctx := context.Background()
	db, err := mapper.New(ctx, mock.NewStore())
	if err != nil {
		log.Fatal(err)
	}
	contacts, err := mapper.Register[Contact, string](ctx, db)
	if err != nil {
		log.Fatal(err)
	}

	err = contacts.Put(ctx, // two null phones do not collide
		&Contact{Name: "Ada", Age: sql.NullInt64{Int64: 9, Valid: true}},
		&Contact{Name: "Bob"})
	children := contacts.Where(mapper.Lt("Age", 18)) // Ada
	unknown := contacts.Where(mapper.Eq("Age", nil)) // Bob

	if err != nil {
		log.Fatal(err)
	}
	for _, query := range []mapper.Query[Contact]{children, unknown} {
		for contact, err := range query.All(ctx) {
			fmt.Println(contact.Name, err)
		}
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Ada <nil>
	// Bob <nil>
}

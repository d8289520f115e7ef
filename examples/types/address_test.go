package types_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/kvmap/kvmap/mapper"
)

func Example_caseInsensitiveAddress() {
	type Account struct {
		_     struct{} `kv:"entity=accounts"`
		ID    int64    `kv:"key,auto"`
		Email string   `kv:"unique,fold"`
	}

	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	accounts, err := mapper.Register[Account, int64](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	if err := accounts.Insert(ctx, &Account{Email: "Ada@Example.com"}); err != nil {
		log.Fatal(err)
	}

	taken := accounts.Insert(ctx, &Account{Email: "ADA@example.com"})            // ErrExists
	ada, err := accounts.Where(mapper.Eq("Email", "ada@example.com")).First(ctx) // Ada@Example.com
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(errors.Is(taken, mapper.ErrExists), ada.Email)
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: true Ada@Example.com
}

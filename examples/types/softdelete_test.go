package types_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

func Example_softDelete() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}

	type Member struct {
		_         struct{} `kv:"entity=members"`
		ID        int64    `kv:"key,auto"`
		Tenant    string
		Email     string
		DeletedAt *time.Time
	}
	live := mapper.Eq("DeletedAt", nil)
	members, err := mapper.Register[Member, int64](ctx, db, mapper.Unique("Tenant+Email", live))
	if err != nil {
		log.Fatal(err)
	}

	ada := &Member{Tenant: "acme", Email: "ada@example.com"}
	again := &Member{Tenant: "acme", Email: "ada@example.com"}
	fmt.Println(members.Put(ctx, ada))                                // <nil>
	fmt.Println(errors.Is(members.Put(ctx, again), mapper.ErrExists)) // true

	ada.DeletedAt = new(time.Now())
	fmt.Println(members.Put(ctx, ada, again)) // <nil>

	fmt.Println(members.Where(live, mapper.Eq("Tenant", "acme")).OrderBy("Email").Explain())
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// <nil>
	// true
	// <nil>
	// members: scan unique index Tenant+Email where DeletedAt = nil (1 range)
}

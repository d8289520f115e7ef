package relations_test

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/relations"
)

// Rows from anywhere are joined to records from any bulk getter, such as the
// GetMany method of a mapper.Collection.
func Example() {
	type User struct{ Name string }
	type Payment struct {
		FromID, ToID int64
		From, To     *User
	}
	getUsers := func(_ context.Context, ids []int64) ([]*User, error) {
		fmt.Println("one get:", ids)
		users := make([]*User, len(ids))
		for i, id := range ids {
			users[i] = &User{Name: []string{1: "Ada", 2: "Grace"}[id]}
		}
		return users, nil
	}

	payments := []*Payment{{FromID: 1, ToID: 2}, {FromID: 2, ToID: 1}}
	err := relations.Load(context.Background(), getUsers,
		relations.One(payments, func(p *Payment) int64 { return p.FromID }, func(p *Payment, u *User) { p.From = u }),
		relations.One(payments, func(p *Payment) int64 { return p.ToID }, func(p *Payment, u *User) { p.To = u }))
	if err != nil {
		panic(err)
	}
	for _, p := range payments {
		fmt.Println(p.From.Name, "paid", p.To.Name)
	}
	// Output:
	// one get: [1 2 2 1]
	// Ada paid Grace
	// Grace paid Ada
}

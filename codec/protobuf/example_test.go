package protobuf_test

import (
	"context"
	"fmt"

	_ "github.com/kvmap/kvmap/codec/protobuf"
	"github.com/kvmap/kvmap/examples/protobuf/shoppb"
	"github.com/kvmap/kvmap/mapper"
)

func Example() {
	ctx := context.Background()
	db, err := mapper.Open(ctx, "mem:")
	if err != nil {
		panic(err)
	}
	defer db.Close()

	products, err := mapper.Register[shoppb.Product, int64](ctx, db,
		mapper.Tag("_", "entity=products"), mapper.Tag("Id", "key,auto"), mapper.Tag("Maker.Country", "index"))
	if err != nil {
		panic(err)
	}
	if err := products.Put(ctx, &shoppb.Product{Name: "Kettle", Maker: &shoppb.Maker{Country: "CZ"}}); err != nil {
		panic(err)
	}
	found, err := products.Where(mapper.Eq("Maker.Country", "CZ")).First(ctx)
	fmt.Println(found.GetId(), found.GetName(), err)
	// Output: 1 Kettle <nil>
}

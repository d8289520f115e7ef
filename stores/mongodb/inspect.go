package mongodb

import (
	"context"

	"github.com/kvmap/kvmap/stores/mongodb/internal/failure"
	"github.com/kvmap/kvmap/stores/mongodb/internal/layout"
)

func inspect(ctx context.Context, ns *layout.Namespace, _ Config) error {
	hello, err := ns.Clock.Hello(ctx)
	if err != nil {
		return failure.Explain(ctx, err)
	}
	kind, _ := hello.Lookup("msg").StringValueOK()
	ns.Sharded = kind == "isdbgrid"
	return nil
}

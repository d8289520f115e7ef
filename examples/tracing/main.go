// Tracing prints the trace of a request that lacks an index, and again with the index.
//
//	go run ./examples/tracing
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/otelkv"
)

// Customer is who places an Order.
type Customer struct {
	_    struct{} `kv:"entity=customers"`
	ID   int64    `kv:"key"`
	Name string
}

// Order has no index on Status.
type Order struct {
	_          struct{} `kv:"entity=orders"`
	ID         int64    `kv:"key"`
	Status     string
	CustomerID int64     `kv:"ref=customers"`
	Customer   *Customer `kv:"join=CustomerID"`
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	// A real program gives the provider an exporter, and may make it the global one.
	recorder := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	db, err := mapper.Open(ctx, "mem:", otelkv.Instrument(otelkv.WithTracerProvider(provider)))
	if err != nil {
		return err
	}
	defer db.Close()
	if err := fill(ctx, db); err != nil {
		return err
	}

	traceRequest := func(title string, opts ...mapper.RegisterOption) error {
		orders, err := mapper.Register[Order, int64](ctx, db, opts...)
		if err != nil {
			return err
		}
		ctx, request := provider.Tracer("shop").Start(ctx, "GET /orders/late")
		_, err = orders.With("Customer").Where(mapper.Eq("Status", "late")).List(ctx)
		request.End()
		if err != nil {
			return err
		}
		fmt.Fprintln(out, title)
		printTrace(out, recorder.Ended(), request.SpanContext().SpanID())
		return nil
	}
	if err := traceRequest("Without an index:"); err != nil {
		return err
	}
	return traceRequest("\nWith an index on Status:", mapper.Index("Status"))
}

// fill stores 5,000 orders, of which 5 are late.
func fill(ctx context.Context, db *mapper.DB) error {
	customers, err := mapper.Register[Customer, int64](ctx, db)
	if err != nil {
		return err
	}
	orders, err := mapper.Register[Order, int64](ctx, db)
	if err != nil {
		return err
	}
	if err := customers.Put(ctx, &Customer{ID: 1, Name: "Ada"}, &Customer{ID: 2, Name: "Bob"}); err != nil {
		return err
	}
	var all []*Order
	for i := range int64(5000) {
		order := &Order{ID: i + 1, Status: "shipped", CustomerID: i%2 + 1}
		if i%1001 == 0 {
			order.Status = "late"
		}
		all = append(all, order)
	}
	return orders.Put(ctx, all...)
}

package types_test

import (
	"context"
	"fmt"
	"log"
	"net/url"

	"github.com/kvmap/kvmap/mapper"
)

type Payload interface{ Summary() string }

type Click struct {
	URL url.URL `kv:"index"`
}

type Purchase struct{ Cents int }

type Event struct {
	_       struct{} `kv:"entity=events"`
	ID      int64    `kv:"key,auto"`
	Payload Payload
}

func (c Click) Summary() string    { return "a click on " + c.URL.Host }
func (p Purchase) Summary() string { return fmt.Sprint("a purchase of ", p.Cents, " cents") }

func Example_polymorphicPayload() {
	ctx := context.Background()
	payloads := mapper.Variants(map[string]Payload{"click": Click{}, "purchase": Purchase{}})
	urls := mapper.Convert(
		func(u url.URL) (string, error) { return u.String(), nil },
		func(text string) (u url.URL, err error) {
			err = u.UnmarshalBinary([]byte(text))
			return u, err
		})
	db, err := mapper.Open(ctx, "mem:", payloads, urls)
	if err != nil {
		log.Fatal(err)
	}
	events, err := mapper.Register[Event, int64](ctx, db)
	if err != nil {
		log.Fatal(err)
	}
	for _, payload := range []Payload{Click{url.URL{Scheme: "https", Host: "example.com"}}, Purchase{250}, Purchase{4000}} {
		if err := events.Insert(ctx, &Event{Payload: payload}); err != nil {
			log.Fatal(err)
		}
	}

	large := events.Where(mapper.Gt("Payload.purchase.Cents", 1000))
	secure := events.Where(mapper.Prefix("Payload.click.URL", "https:"))
	for _, query := range []mapper.Query[Event]{large, secure} {
		for event, err := range query.All(ctx) {
			if err != nil {
				log.Fatal(err)
			}
			fmt.Println(event.Payload.Summary())
		}
	}
	if err := db.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// a purchase of 4000 cents
	// a click on example.com
}

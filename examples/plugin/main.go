// This example adds CBOR as a codec, and stores an entity in it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/mapper"
)

// Reading names the plugin in its tag. Keys, indexes and queries work as usual.
type Reading struct {
	_       struct{} `kv:"entity=readings,codec=cbor"`
	ID      int64    `kv:"key,auto"`
	Sensor  string   `kv:"index"`
	Celsius float64
}

func main() {
	dir, err := os.MkdirTemp("", "kvmap")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), filepath.Join(dir, "readings.db"))
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path string) (err error) {
	db, err := mapper.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	readings, err := mapper.Register[Reading, int64](ctx, db)
	if err != nil {
		return err
	}
	err = readings.Put(ctx,
		&Reading{Sensor: "roof", Celsius: 18.5},
		&Reading{Sensor: "cellar", Celsius: 9},
		&Reading{Sensor: "roof", Celsius: 21},
	)
	if err != nil {
		return err
	}
	warmest, err := readings.Where(mapper.Eq("Sensor", "roof")).OrderBy("-Celsius").First(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("warmest on the roof: reading %d, %g °C\n", warmest.ID, warmest.Celsius)
	return nil
}

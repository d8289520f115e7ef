// This program uses the packages that the test generates, on the stores in the folder that it is given.
// The test adds useAll, which calls use for each.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/kvmap/kvmap/mapper"
)

var (
	ctx    = context.Background()
	failed bool
)

func main() {
	useAll()
	if failed {
		os.Exit(1)
	}
}

// use registers a generated package with the store NAME.db and rewrites its records, and then with NAME.new.db.
func use[C any](name string, register func(context.Context, *mapper.DB) (*C, error), opts ...mapper.Option) {
	opts = append(opts, mapper.EncryptionKeys(bytes.Repeat([]byte{7}, 32)))
	for _, path := range []string{name + ".db", name + ".new.db"} {
		if err := useStore(filepath.Join(os.Args[1], path), register, opts); err != nil {
			fmt.Println(path, err)
			failed = true
		}
	}
}

func useStore[C any](path string, register func(context.Context, *mapper.DB) (*C, error), opts []mapper.Option) (err error) {
	db, err := mapper.Open(ctx, path, opts...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	collections, err := register(ctx, db)
	if err != nil {
		return err
	}
	for _, collection := range reflect.ValueOf(collections).Elem().Fields() {
		if err := rewrite(collection); err != nil {
			return err
		}
	}
	return nil
}

// rewrite reads all records with each of their own relations, and puts them back.
func rewrite(collection reflect.Value) error {
	for f := range collection.MethodByName("Get").Type().Out(0).Elem().Fields() {
		if tag := f.Tag.Get("kv"); strings.HasPrefix(tag, "join=") || strings.HasPrefix(tag, "backref=") {
			if _, err := list(collection.MethodByName("With").Call([]reflect.Value{reflect.ValueOf(f.Name)})[0]); err != nil {
				return err
			}
		}
	}
	records, err := list(collection)
	if err != nil {
		return err
	}
	err, _ = collection.MethodByName("Put").CallSlice([]reflect.Value{reflect.ValueOf(ctx), records})[0].Interface().(error)
	return err
}

func list(collection reflect.Value) (reflect.Value, error) {
	results := collection.MethodByName("Where").Call(nil)[0].MethodByName("List").Call([]reflect.Value{reflect.ValueOf(ctx)})
	err, _ := results[1].Interface().(error)
	return results[0], err
}

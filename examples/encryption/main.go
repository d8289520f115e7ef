// This example encrypts an entity that has records, changes the key while the entity is
// being written, and drops the old key.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/mapper"
)

// PlainPatient is the type of the first release.
type PlainPatient struct {
	_     struct{} `kv:"entity=patients"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
}

// Patient differs from it in one tag.
type Patient struct {
	_     struct{} `kv:"entity=patients,encrypt"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
}

func main() {
	dir, err := os.MkdirTemp("", "kvmap")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), os.Stdout, filepath.Join(dir, "clinic.db"))
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, path string) error {
	oldKey := newKey()
	nextKey := newKey()

	if err := writeInClear(ctx, path); err != nil {
		return err
	}
	// Register finds the new tag, and converts the records and their indexes.
	if err := start(ctx, path, report(out, "encrypted"), oldKey); err != nil {
		return err
	}
	// Where several programs share a store, all of them get (oldKey, nextKey) before this.
	if err := start(ctx, path, rekeyWhileWriting, nextKey, oldKey); err != nil {
		return err
	}
	if err := start(ctx, path, report(out, "with the new key alone"), nextKey); err != nil {
		return err
	}
	err := start(ctx, path, report(out, "with the old key alone"), oldKey)
	if err == nil {
		return errors.New("the old key still opens the patients")
	}
	_, err = fmt.Fprintln(out, "the old key is refused:", err)
	return err
}

// newKey stands in for a secret manager. Records cannot be read once their key is lost.
func newKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // it never fails
	return key
}

func writeInClear(ctx context.Context, path string) (err error) {
	db, err := mapper.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	patients, err := mapper.Register[PlainPatient, int64](ctx, db)
	if err != nil {
		return err
	}
	return patients.Insert(ctx, &PlainPatient{Email: "ada@example.com"}, &PlainPatient{Email: "alan@example.com"})
}

// work is what one run of the program does.
type work func(context.Context, *mapper.DB, *mapper.Collection[Patient, int64]) error

func start(ctx context.Context, path string, do work, keys ...[]byte) (err error) {
	db, err := mapper.Open(ctx, path, mapper.EncryptionKeys(keys...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	patients, err := mapper.Register[Patient, int64](ctx, db)
	if err != nil {
		return err
	}
	return do(ctx, db, patients)
}

func rekeyWhileWriting(ctx context.Context, db *mapper.DB, patients *mapper.Collection[Patient, int64]) error {
	rekeyed := make(chan error, 1)
	go func() { rekeyed <- db.Rekey(ctx) }()
	for i := range 20 {
		if err := patients.Insert(ctx, &Patient{Email: fmt.Sprintf("patient%d@example.com", i)}); err != nil {
			return errors.Join(err, <-rekeyed)
		}
	}
	return <-rekeyed
}

func report(out io.Writer, when string) work {
	return func(ctx context.Context, _ *mapper.DB, patients *mapper.Collection[Patient, int64]) error {
		all, err := patients.Where().List(ctx)
		if err != nil {
			return err
		}
		ada, err := patients.Where(mapper.Eq("Email", "ada@example.com")).First(ctx)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(out, "%s: %d patients, and Ada is number %d\n", when, len(all), ada.ID)
		return err
	}
}

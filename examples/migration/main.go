// This example takes one file through three versions of a program.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

func main() {
	dir, err := os.MkdirTemp("", "kvmap")
	if err != nil {
		log.Fatal(err)
	}
	err = run(context.Background(), os.Stdout, filepath.Join(dir, "contacts.db"))
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

// version is one release of the program: its steps so far, and what it does.
type version struct {
	steps []migrate.Step
	work  func(context.Context, io.Writer, *mapper.DB) error
}

var (
	version1 = version{work: work1}
	version2 = version{steps: []migrate.Step{splitNames}, work: work2}
	version3 = version{steps: []migrate.Step{splitNames, shareAddresses}, work: work3}
)

func run(ctx context.Context, out io.Writer, path string) error {
	for _, v := range []version{version1, version2, version3} {
		if err := v.start(ctx, out, path); err != nil {
			return err
		}
	}
	// The first version would now misread the data, so the mapper refuses it.
	err := version1.start(ctx, out, path)
	if !errors.Is(err, mapper.ErrSchema) {
		return errors.Join(errors.New("version 1 was not refused"), err)
	}
	_, err = fmt.Fprintln(out, "version 1 again:", err)
	return err
}

// start is what each version's main does.
func (v version) start(ctx context.Context, out io.Writer, path string) (err error) {
	db, err := mapper.Open(ctx, path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := migrate.Run(ctx, db, v.steps); err != nil {
		return err
	}
	return v.work(ctx, out, db)
}

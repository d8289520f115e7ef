package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/mapper"
)

type patient struct {
	_     struct{} `kv:"entity=patients,changes"`
	ID    int64    `kv:"key,auto"`
	Email string   `kv:"unique"`
	Ward  string
}

// patients URL writes patients in clear, and patients URL KEYFILE encrypts them.
func patients(ts *testscript.TestScript, _ bool, args []string) {
	var opts []mapper.Option
	var tags []mapper.RegisterOption
	var records []*patient
	if len(args) > 1 {
		keys, err := keyfile.Load(ts.MkAbs(args[1]))
		ts.Check(err)
		opts = append(opts, mapper.EncryptionKeys(keys...))
		tags = append(tags, mapper.Tag("_", "encrypt"))
	} else {
		for i := range 300 {
			records = append(records, &patient{Email: fmt.Sprintf("xyzzy%d@example.com", i+1)})
		}
	}
	db, err := mapper.Open(context.Background(), storeURL(ts, args[0]), opts...)
	ts.Check(err)
	ts.Check(errors.Join(fill[patient, int64](db, records, tags...), db.Close()))
}

// shows PATTERN demands that a file which matches, or is in a folder that does, has a patient's address in clear.
func shows(ts *testscript.TestScript, negated bool, args []string) {
	paths, err := filepath.Glob(ts.MkAbs(args[0]))
	if err != nil || len(paths) == 0 {
		ts.Fatalf("nothing matches %s: %v", args[0], err)
	}
	var found []string
	for _, root := range paths {
		ts.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			if bytes.Contains(data, []byte("xyzzy")) {
				found = append(found, path)
			}
			return err
		}))
	}
	if negated != (len(found) == 0) {
		ts.Fatalf("values are in clear in %q", found)
	}
}

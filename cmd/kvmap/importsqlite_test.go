package main

import (
	"database/sql"
	"errors"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestImportOfAnSQLiteDatabase(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/sqlitefile",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "sql": runSQL},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0")
			return nil
		},
	})
}

// sql DATABASE FILE runs the statements in a file.
func runSQL(ts *testscript.TestScript, _ bool, args []string) {
	db, err := sql.Open("sqlite", ts.MkAbs(args[0]))
	ts.Check(err)
	_, err = db.Exec(ts.ReadFile(args[1]))
	ts.Check(errors.Join(err, db.Close()))
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"testing"

	"github.com/quagmt/udecimal"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/shopspring/decimal"

	"github.com/kvmap/kvmap/mapper"
)

type tariff struct {
	_     struct{}        `kv:"entity=tariffs"`
	Rate  decimal.Decimal `kv:"key"`
	Price decimal.Decimal `kv:"index"`
	Fee   udecimal.Decimal
	Units *big.Int
	Share *big.Rat
	Gain  *big.Float
}

func TestScriptsOnNumbers(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata/numbers",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "tariffs": listTariffs},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, "KVMAP_STORE=app.db", "GORACE=atexit_sleep_ms=0")
			return nil
		},
	})
}

// tariffs URL registers the entity, and prints its records as a program reads them.
func listTariffs(ts *testscript.TestScript, _ bool, args []string) {
	ctx := context.Background()
	db, err := mapper.Open(ctx, storeURL(ts, args[0]))
	ts.Check(err)
	tariffs, err := mapper.Register[tariff, decimal.Decimal](ctx, db)
	ts.Check(err)
	all, err := tariffs.Where().List(ctx)
	ts.Check(errors.Join(err, db.Close()))
	for _, t := range all {
		_, err := fmt.Fprintln(ts.Stdout(), t.Rate, t.Price, t.Price.Exponent(), t.Fee, t.Units, t.Share, t.Gain)
		ts.Check(err)
	}
}

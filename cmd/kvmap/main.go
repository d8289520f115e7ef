// Command kvmap looks at, changes and moves the data in a kvmap store. It works
// from the store's catalog, and needs none of the application's Go types.
//
// Run kvmap help, or see docs/cli.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // for --zone, on a machine that has no zones of its own

	_ "github.com/kvmap/kvmap/codec/protobuf" // for records of messages
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	_ "github.com/kvmap/kvmap/stores/all" // for every URL
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx))
}

// run runs the command line, and returns the exit code.
func run(ctx context.Context) int {
	a := new(app)
	cmd, err := a.root().ExecuteContextC(ctx)
	if err != nil && !a.started {
		cmdenv.PrintError(fmt.Errorf("%w%s\nusage: %s\nsee %s --help", err, guessCommand(cmd, err), cmd.UseLine(), cmd.CommandPath()))
		return cmdenv.ExitUsage
	}
	if err != nil {
		cmdenv.PrintError(err)
		return cmdenv.ExitCode(err)
	}
	return 0
}

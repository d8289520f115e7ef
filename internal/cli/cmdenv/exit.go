package cmdenv

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/kvmap/kvmap/internal/errs"
)

// ExitCodeHelp explains the exit codes.
const ExitCodeHelp = `Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 not found, 4 in conflict
with stored data, 5 damage found, 6 a write may or may not have happened,
7 unfinished work found, 8 the store cannot be reached, 130 interrupted.`

// The exit codes.
const (
	exitFailed         = 1
	ExitUsage          = 2
	exitNotFound       = 3
	exitConflict       = 4
	exitDamaged        = 5
	exitUnknownOutcome = 6
	exitUnfinished     = 7
	exitUnavailable    = 8
	exitInterrupted    = 130
)

// exitCodes is in order of precedence, for an error of several kinds.
var exitCodes = []struct {
	code  int
	kinds []error
}{
	{exitUnknownOutcome, []error{errs.ErrUnknownOutcome}},
	{exitInterrupted, []error{context.Canceled}},
	{exitUnavailable, []error{errs.ErrUnavailable}},
	{exitDamaged, []error{errs.ErrCorrupt}},
	{exitUnfinished, []error{ErrUnfinished}},
	{exitConflict, []error{errs.ErrExists, errs.ErrConflict, errs.ErrReferenced}},
	{exitNotFound, []error{errs.ErrNotFound, fs.ErrNotExist}},
	{ExitUsage, []error{errs.ErrInvalid, errs.ErrTooLarge}},
}

// ExitCode returns the code for the error of a command that has started.
func ExitCode(err error) int {
	for _, exit := range exitCodes {
		if slices.ContainsFunc(exit.kinds, func(kind error) bool { return errors.Is(err, kind) }) {
			return exit.code
		}
	}
	return exitFailed
}

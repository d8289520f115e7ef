package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
)

const exitCodeHelp = `Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 not found, 4 in conflict
with stored data, 5 damage found, 6 a write may or may not have happened,
7 unfinished work found, 130 interrupted.`

const exitFailed, exitUsage = 1, 2

// exitCodes is in order of precedence, for an error of several kinds.
var exitCodes = []struct {
	code  int
	kinds []error
}{
	{6, []error{errs.ErrUnknownOutcome}},
	{130, []error{context.Canceled}},
	{5, []error{errs.ErrCorrupt}},
	{7, []error{errUnfinished}},
	{4, []error{errs.ErrExists, errs.ErrConflict, errs.ErrReferenced}},
	{3, []error{errs.ErrNotFound, fs.ErrNotExist}},
	{exitUsage, []error{errs.ErrInvalid, errs.ErrTooLarge}},
}

// hints names the flag that gets past an error.
var hints = []struct {
	cause error
	hint  string
}{
	{untyped.ErrOccupied, "to write over it, add --replace"},
	{untyped.ErrWouldCascade, "to allow that, add --cascade"},
	{jsondoc.ErrNoZone, "say which zone such times are in, as with --zone UTC"},
	{jsondoc.ErrNull, "give a value, or import with --null-as-zero"},
	{dump.ErrUnfinished, "or, to keep what it wrote and forget it, run import --abandon"},
	{dump.ErrNoEntity, "name the entity with --entity"},
}

// run runs the command line, and returns the exit code.
func run(ctx context.Context) int {
	a := new(app)
	cmd, err := a.root().ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !a.started:
		complain(fmt.Errorf("%w%s\nusage: %s\nsee %s --help", err, guessCommand(cmd, err), cmd.UseLine(), cmd.CommandPath()))
		return exitUsage
	}
	complain(err)
	for _, e := range exitCodes {
		if slices.ContainsFunc(e.kinds, func(kind error) bool { return errors.Is(err, kind) }) {
			return e.code
		}
	}
	return exitFailed
}

func complain(err error) {
	first, rest, more := strings.Cut(err.Error(), "\n")
	if errors.Is(err, context.Canceled) {
		first = strings.Replace(first, context.Canceled.Error(), "interrupted", 1)
	}
	for _, h := range hints {
		if errors.Is(err, h.cause) {
			first += ": " + h.hint
		}
	}
	if more {
		first += "\n" + rest
	}
	fmt.Fprintln(os.Stderr, "kvmap:", terminal.Escape(hidePasswords(first, os.Args), "\n\t"))
}

// reworded is an error with another text.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.error }

// withKeyText shows an error's key as a command takes it. A plain string keeps
// its quotes.
func withKeyText(all untyped.Catalog, err error) error {
	at, placed := errors.AsType[*errs.Error](err)
	if !placed || at.Key == nil {
		return err
	}
	u, unknown := all.Find(at.Entity)
	if unknown != nil || u.KeyType().Kind == shape.String {
		return err
	}
	brief := at.Entity + " " + errs.Brief(at.Key)
	whole := at.Entity + " " + browse.TypedKeyText(u.KeyType(), at.Key)
	return reworded{err, strings.Replace(err.Error(), brief, whole, 1)}
}

// password matches the part of a store's URL that may hold one.
var password = regexp.MustCompile(`://.*:.*@|(?i:password)=[^&]+`)

// hidePasswords is for a URL in the place of another argument, which errors repeat.
func hidePasswords(message string, args []string) string {
	for _, secret := range password.FindAllString(strings.Join(args, "&\n"), -1) {
		quoted := strconv.Quote(secret)
		message = strings.NewReplacer(secret, "…", quoted[1:len(quoted)-1], "…").Replace(message)
	}
	return message
}

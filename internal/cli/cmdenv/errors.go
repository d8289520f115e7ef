package cmdenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/cli/keyfile"
	"github.com/kvmap/kvmap/internal/cli/terminal"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
)

// ErrUnfinished is the kind of error for a store that has unfinished work.
var ErrUnfinished = errors.New("unfinished work")

// KeyHint says how a command takes an encryption key.
const KeyHint = "give it with --key-file, $" + keyfile.FileVariable + " or $" + keyfile.KeysVariable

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
	{dump.ErrEntityExists, "to add the records to it, leave out --create"},
	{dump.ErrNoEntity, "name the entity with --entity"},
}

// PrintError prints an error, with the hints for it at the end of its first line.
func PrintError(err error) {
	text := strings.ReplaceAll(err.Error(), "give it with mapper.EncryptionKeys", KeyHint)
	first, rest, more := strings.Cut(text, "\n")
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

// password matches the part of a store's URL that may hold one.
var password = regexp.MustCompile(`://.*:.*@|(?i:password)=[^&]+|#token=[^&]+`)

// hidePasswords removes from a message the passwords in the command's arguments. An error
// repeats a URL that was given in the place of another argument.
func hidePasswords(message string, args []string) string {
	for _, secret := range password.FindAllString(strings.Join(args, "&\n"), -1) {
		quoted := strconv.Quote(secret)
		message = strings.NewReplacer(secret, "…", quoted[1:len(quoted)-1], "…").Replace(message)
	}
	return message
}

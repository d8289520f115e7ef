package cmdenv

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/cli/terminal"
)

// PrintJSON prints a value on one line.
func PrintJSON[T any](value T) error {
	encoder := json.NewEncoder(terminal.Guard(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Report prints a command's result as a sentence, or with --json as the value.
func Report[T any](env *Env, value T, format string, args ...any) error {
	if env.JSON {
		return PrintJSON(value)
	}
	_, err := fmt.Fprintf(terminal.Guard(os.Stdout), format+"\n", args...)
	return err
}

// List prints items as a table, or with --json one on each line.
func List[T any](env *Env, items []T, header []string, row func(T) []string) error {
	if env.JSON {
		for _, item := range items {
			if err := PrintJSON(item); err != nil {
				return err
			}
		}
		return nil
	}
	table := terminal.NewTable(os.Stdout)
	if err := table.Row(header...); err != nil {
		return err
	}
	for _, item := range items {
		if err := table.Row(row(item)...); err != nil {
			return err
		}
	}
	return table.Flush()
}

// Counted returns the like of "1 record" and "2 records".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Remarks is where to print what is no result: beside a table, but never among JSON.
func (env *Env) Remarks() io.Writer {
	if env.JSON {
		return os.Stderr
	}
	return os.Stdout
}

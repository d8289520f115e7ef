package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"

	"github.com/kvmap/kvmap/internal/cli/terminal"
)

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(terminal.Guard(os.Stdout))
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints a command's result as a sentence, or with --json as the value.
func report[T any](a *app, value T, format string, args ...any) error {
	if a.json {
		return printJSON(value)
	}
	_, err := fmt.Fprintf(terminal.Guard(os.Stdout), format+"\n", args...)
	return err
}

// list prints items as a table, or with --json one on each line.
func list[T any](a *app, items []T, header []string, row func(T) []string) error {
	if a.json {
		for _, item := range items {
			if err := printJSON(item); err != nil {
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

// counted returns the like of "1 record" and "2 records".
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// remarks is where to print what is no result: beside a table, but never among JSON.
func (a *app) remarks() io.Writer {
	if a.json {
		return os.Stderr
	}
	return os.Stdout
}

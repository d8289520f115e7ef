package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/format/shape"
)

// guessCommand returns a clause that offers the command which an unknown one may
// have meant, or "". cobra's own guesses are two edits away, which takes ls to kv.
func guessCommand(parent *cobra.Command, failure error) string {
	var word string
	if _, err := fmt.Sscanf(failure.Error(), "unknown command %q", &word); err != nil {
		return ""
	}
	var names []string
	for _, cmd := range parent.Commands() {
		if word != "" && strings.HasPrefix(cmd.Name(), word) {
			word = cmd.Name()
		}
		names = append(names, cmd.Name())
	}
	return shape.Suggest(word, names)
}

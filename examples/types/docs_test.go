package types_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The page may leave out the code between two parts of a block, where it has an empty line.
func TestTheDocsShowCodeFromTheseExamples(t *testing.T) {
	files, err := filepath.Glob("*_test.go")
	if err != nil {
		t.Fatal(err)
	}
	var examples string
	for _, file := range files {
		examples += withoutLayout(read(t, file))
	}
	for _, section := range strings.Split(read(t, "../../docs/types.md"), "\n## ")[1:] {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range strings.Split(section, "```go\n")[1:] {
			code, _, _ := strings.Cut(block, "```")
			for part := range strings.SplitSeq(code, "\n\n") {
				if !strings.Contains(examples, withoutLayout(part)) {
					t.Errorf("no example has this code from %q:\n%s", heading, part)
				}
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

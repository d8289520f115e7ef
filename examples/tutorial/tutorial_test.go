package main

import (
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

const page = "../../docs/tutorial.md"

// A reader who copies the blocks in order must get these files, and then the struct that the last test has.
func TestTheTutorialShowsThisProgram(t *testing.T) {
	var blocks []string
	for _, block := range strings.Split(read(t, page), "```go\n")[1:] {
		code, _, _ := strings.Cut(block, "```")
		blocks = append(blocks, withoutLayout(code))
	}
	last := len(blocks) - 1

	_, mainFile, _ := strings.Cut(read(t, "main.go"), "\n") // without the package comment
	want := withoutLayout(read(t, "library.go") + mainFile + read(t, "library_test.go"))
	if got := strings.Join(blocks[:last], " "); got != want {
		t.Errorf("the tutorial has\n%s\nand the files have\n%s", got, want)
	}
	if !strings.Contains(withoutLayout(read(t, "tutorial_test.go")), blocks[last]) {
		t.Errorf("no test has the changed struct:\n%s", blocks[last])
	}
}

func TestItPrintsWhatTheTutorialShows(t *testing.T) {
	tutorial := read(t, page)
	t.Chdir(t.TempDir())
	session := "$ go run .\n" + output(t) + "$ go run .\n" + output(t) + "```"
	if !strings.Contains(tutorial, session) {
		t.Errorf("the tutorial does not show\n%s", session)
	}
}

func TestTheChangedStructReadsTheOldBooks(t *testing.T) {
	type Book struct {
		_       struct{} `kv:"entity=books"`
		ID      int64    `kv:"key"`
		Title   string
		Author  string `kv:"index"`
		OnShelf int
		Genre   string `kv:"index"`
	}
	t.Chdir(t.TempDir())
	output(t)

	db, err := mapper.Open(t.Context(), "library.db")
	must(t, err)
	defer db.Close()
	books, err := mapper.Register[Book, int64](t.Context(), db)
	must(t, err)
	query := books.Where(mapper.Eq("Genre", ""))
	n, err := query.Count(t.Context())
	must(t, err)
	if plan := query.Explain(); n != 2 || !strings.Contains(plan, "index Genre") {
		t.Errorf("got %d books by the plan %q, want 2 from the new index", n, plan)
	}
}

// output runs the program in the current directory, and returns what it prints.
func output(t *testing.T) string {
	out, err := os.Create("out")
	must(t, err)
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	must(t, run(t.Context()))
	return read(t, "out")
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

func TestTheReadmeShowsThisProgram(t *testing.T) {
	program := withoutLayout(read(t, "main.go") + read(t, "admin.go"))
	blocks := strings.Split(read(t, "../../README.md"), "```go\n")[1:]
	if len(blocks) == 0 {
		t.Fatal("the README has no Go code")
	}
	for _, block := range blocks {
		code, _, _ := strings.Cut(block, "```")
		if !strings.Contains(program, withoutLayout(code)) {
			t.Errorf("the program does not have this code from the README:\n%s", code)
		}
	}
}

func TestItRunsTwice(t *testing.T) {
	t.Chdir(t.TempDir())
	out, err := os.Create("out")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	main()
	main()
	if got, _ := os.ReadFile("out"); string(got) != strings.Repeat("1 ada@example.com Na Kampě 1\n", 2) {
		t.Errorf("got %q", got)
	}
}

func TestTheAdminHandlerServesTheBrowser(t *testing.T) {
	t.Setenv("KVMAP_TOKEN", "a-token-for-this-test")
	db, err := mapper.Open(t.Context(), "mem:")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	mux := http.NewServeMux()
	if err := addAdmin(mux, db); err != nil {
		t.Fatal(err)
	}

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/admin/", nil))
	if reply.Code != http.StatusOK || !strings.Contains(reply.Body.String(), "<html") {
		t.Errorf("got %d %q, want the page", reply.Code, reply.Body)
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func withoutLayout(code string) string { return strings.Join(strings.Fields(code), " ") }

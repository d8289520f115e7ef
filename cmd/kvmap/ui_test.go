package main

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

// runningUI is a process of kvmap ui.
type runningUI struct {
	t           *testing.T
	base, token string
}

// startUI runs kvmap ui until the test ends, when an interrupt must end it with the exit code 0.
func startUI(t *testing.T, args ...string) runningUI {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent an interrupt")
	}
	cmd := exec.Command("kvmap", append([]string{"ui"}, args...)...) //nolint:noctx // the test's ctx would kill it before the interrupt
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, cmd.Process.Signal(os.Interrupt))
		must(t, cmd.Wait())
	})
	line, err := bufio.NewReader(stdout).ReadString('\n')
	must(t, err)
	base, token, _ := strings.Cut(strings.TrimSpace(line), "/#token=")
	if !strings.HasPrefix(base, "http://127.0.0.1:") || len(token) < 20 {
		t.Fatalf("it printed %q", line)
	}
	return runningUI{t: t, base: base, token: token}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect makes a request, which change may alter, and checks its answer.
func (ui runningUI) expect(method, path string, change func(*http.Request), wantStatus int, wantText string) {
	ui.t.Helper()
	request, err := http.NewRequestWithContext(ui.t.Context(), method, ui.base+path, strings.NewReader(`{"fields":[{"name":"ID","input":"7","format":"text"}]}`))
	must(ui.t, err)
	request.Header.Set("Authorization", "Bearer "+ui.token)
	request.Header.Set("Content-Type", "application/json")
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	must(ui.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(ui.t, err)
	if response.StatusCode != wantStatus || !strings.Contains(string(body), wantText) {
		ui.t.Errorf("%s %s: got %d %.200s, want %d and %q", method, path, response.StatusCode, body, wantStatus, wantText)
	}
}

func TestUIServesAFileOrARunningProgram(t *testing.T) {
	openTeams := func(t *testing.T) (*mapper.DB, string) {
		path := filepath.Join(t.TempDir(), "app.db")
		db, err := mapper.Open(t.Context(), path)
		must(t, err)
		must(t, fill[team, int](db, []*team{{ID: 1, Name: "red"}}))
		return db, path
	}
	for name, newStore := range map[string]func(*testing.T) string{
		"a file": func(t *testing.T) string {
			db, path := openTeams(t)
			must(t, db.Close())
			return path
		},
		"a program": func(t *testing.T) string {
			db, _ := openTeams(t)
			t.Cleanup(func() { must(t, db.Close()) })
			handler, err := admin.Handler(db, admin.Config{Token: "hunter2-hunter2-hunter2", Writes: true})
			must(t, err)
			server := httptest.NewServer(handler)
			t.Cleanup(server.Close)
			t.Setenv("KVMAP_TOKEN", "hunter2-hunter2-hunter2")
			return server.URL + "/admin"
		},
	} {
		t.Run(name, func(t *testing.T) {
			ui := startUI(t, "--store", newStore(t))
			ui.expect("GET", "/", nil, 200, "<html")
			ui.expect("GET", "/api/schema", nil, 200, `"teams"`)
			ui.expect("GET", "/api/schema", func(r *http.Request) { r.Header.Del("Authorization") }, 401, "token")
			ui.expect("GET", "/api/schema", func(r *http.Request) { r.Header.Set("Authorization", "Bearer hunter2-hunter2-hunter2") }, 401, "token")
			ui.expect("GET", "/api/schema", func(r *http.Request) { r.Host = "app.example" }, 403, "loopback")
			ui.expect("POST", "/api/record?entity=teams", nil, 403, "read_only")

			writing := startUI(t, "--store", newStore(t), "--writes")
			writing.expect("POST", "/api/record?entity=teams", nil, 200, "7")
			if writing.token == ui.token {
				t.Error("two runs have the same token")
			}
		})
	}
}

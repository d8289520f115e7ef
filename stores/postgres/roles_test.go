package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
	"github.com/kvmap/kvmap/stores"
)

func TestLoginsOfOneRoleShareAStore(t *testing.T) {
	own := servertest.New(t, servertest.Postgres)
	admin := poolAt(t, own.BaseURL())
	execute(t, admin, fmt.Sprintf(`CREATE ROLE "the app"; CREATE ROLE outsider LOGIN PASSWORD '%[1]s';
		CREATE ROLE blue LOGIN PASSWORD '%[1]s' IN ROLE "the app"; CREATE ROLE green LOGIN PASSWORD '%[1]s' IN ROLE "the app"`,
		servertest.Password))
	login := func(t *testing.T, user, namespace string) stores.Store {
		return open(t, strings.Replace(own.BaseURL(), "//postgres:", "//"+user+":", 1)+"&namespace="+namespace)
	}
	for _, c := range []struct{ name, setup, creator string }{
		{"owns_the_schema", `CREATE SCHEMA kvmap_owns_the_schema AUTHORIZATION "the app"`, "blue"},
		{"is_helped_by_a_superuser", `CREATE SCHEMA kvmap_is_helped_by_a_superuser AUTHORIZATION "the app"`, "postgres"},
		{"was_granted_the_schema", `CREATE SCHEMA kvmap_was_granted_the_schema; GRANT ALL ON SCHEMA kvmap_was_granted_the_schema TO "the app"`, "blue"},
		{"owns_the_database", `ALTER DATABASE postgres OWNER TO "the app"`, "blue"},
	} {
		t.Run("the role "+c.name, func(t *testing.T) {
			execute(t, admin, c.setup)
			must(t, login(t, c.creator, c.name).Commit(t.Context(), put("users", 0, 1)))
			second := login(t, "green", c.name)
			must(t, second.Commit(t.Context(), put("users", 1, 2)))
			wantCount(t, second, 2)
			if _, err := login(t, "outsider", c.name).Count(t.Context(), stores.Range{Space: "users"}); err == nil {
				t.Error("a login of no role reads the store")
			}
			must(t, second.DropSpace(t.Context(), "users"))
		})
	}

	t.Run("a login with rights of its own keeps its tables", func(t *testing.T) {
		execute(t, admin, `CREATE SCHEMA kvmap_guest AUTHORIZATION "the app"; GRANT ALL ON SCHEMA kvmap_guest TO outsider`)
		guest := login(t, "outsider", "guest")
		must(t, guest.Commit(t.Context(), put("users", 0, 1)))
		wantCount(t, guest, 1)
		_, err := login(t, "green", "guest").Count(t.Context(), stores.Range{Space: "users"})
		if !strings.Contains(fmt.Sprint(err), "OWNER TO") {
			t.Errorf("got %v, want an error that says how to share the table", err)
		}
	})
}

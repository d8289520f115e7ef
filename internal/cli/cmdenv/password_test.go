package cmdenv_test

import (
	"testing"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
)

func TestThePasswordGoesOnlyIntoAServersURLThatLacksOne(t *testing.T) {
	t.Setenv(cmdenv.PasswordVariable, "a/b@c:%")
	const escaped = "a%2Fb%40c%3A%25"
	for given, want := range map[string]string{
		"postgres://app@one:5432,two/db?x=a@b": "postgres://app:" + escaped + "@one:5432,two/db?x=a@b",
		"redis://localhost:6379?x=a@b":         "redis://:" + escaped + "@localhost:6379?x=a@b",
		"postgres://app:own@localhost/db":      "postgres://app:own@localhost/db",
		"sqlite://app.db":                      "sqlite://app.db",
		"app.db":                               "app.db",
	} {
		if got, err := cmdenv.WithPassword(given, ""); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", given, got, err, want)
		}
	}
}

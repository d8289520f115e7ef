package migrate_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/kvmap/kvmap/internal/teststores"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/migrate"
)

const victimURL, victimPhase = "KVMAP_TEST_VICTIM_URL", "KVMAP_TEST_VICTIM_PHASE"

// TestVictim is the process that is killed. It stops after a batch of a phase.
func TestVictim(t *testing.T) {
	if os.Getenv(victimURL) == "" {
		t.Skip("run by TestKilledMigrationIsFinished")
	}
	db, err := mapper.Open(t.Context(), os.Getenv(victimURL))
	ok(t, err)
	ok(t, migrate.Run(t.Context(), db, steps, migrate.Lease(2*time.Second), migrate.OnProgress(func(p migrate.Progress) {
		if p.Phase == os.Getenv(victimPhase) {
			fmt.Println("midway")
			_, _ = io.Copy(io.Discard, os.Stdin) // ends if the test dies first
			os.Exit(1)
		}
	})))
}

func killIn(t *testing.T, url, phase string) {
	t.Helper()
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestVictim$")
	victim.Env = append(os.Environ(), victimURL+"="+url, victimPhase+"="+phase)
	ok(t, second(victim.StdinPipe()))
	out, err := victim.StdoutPipe()
	ok(t, err)
	ok(t, victim.Start())
	lines := bufio.NewReader(out)
	line, _ := lines.ReadString('\n')
	if line != "midway\n" {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the process ended with %v: %s%s", victim.Wait(), line, rest)
	}
	ok(t, victim.Process.Kill())
	_ = victim.Wait()
}

func TestKilledMigrationIsFinished(t *testing.T) {
	t.Parallel()
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		if place.Kind != "bolt" && place.Kind != "postgres" {
			t.Skip("one file and one server are enough")
		}
		t.Parallel()
		db, _ := seed(t, place.Open(t), 250)
		ok(t, db.Close())
		killIn(t, place.URL, "converting")
		killIn(t, place.URL, "moving")

		db = open(t, place.Open(t))
		fails(t, second(register[member, int64](t, db).Get(t.Context(), 250)), mapper.ErrSchema)
		ok(t, migrate.Run(t.Context(), db, steps))
		wasMigrated(t, db, 250)
	})
}

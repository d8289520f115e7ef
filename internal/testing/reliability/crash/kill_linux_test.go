package crash_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kvmap/kvmap/internal/testing/reliability/crash"
)

const victimURL, victimActivity = "KVMAP_TEST_VICTIM_URL", "KVMAP_TEST_VICTIM_ACTIVITY"

// TestVictim is the process that is killed. It tells its events on descriptor 3.
func TestVictim(t *testing.T) {
	for _, a := range crash.Activities {
		if a.Name == os.Getenv(victimActivity) {
			pipe := os.NewFile(3, "events")
			tell := func(e crash.Event) {
				if err := json.NewEncoder(pipe).Encode(e); err != nil {
					os.Exit(1) // the test has died
				}
			}
			synctest.Test(t, func(t *testing.T) { must(t, a.Run(t.Context(), os.Getenv(victimURL), tell, nil)) })
			return
		}
	}
	t.Skip("run by TestAKillLosesNothing")
}

// kill runs a victim, and returns the stage at which it was killed, unless it ended first.
func (s subject) kill(t *testing.T, dir string, log *crash.Log, at *crash.Aim, delay time.Duration) crash.Kind {
	events, pipe, err := os.Pipe()
	must(t, err)
	defer events.Close()
	var output bytes.Buffer
	victim := self(t, "TestVictim", victimURL+"="+s.url(dir), victimActivity+"="+s.Name)
	victim.ExtraFiles = []*os.File{pipe}
	victim.Stdout = &output
	victim.Stderr = &output
	must(t, victim.Start())
	must(t, pipe.Close())
	for lines := bufio.NewScanner(events); lines.Scan(); {
		var e crash.Event
		must(t, json.Unmarshal(lines.Bytes(), &e))
		log.Add(e)
		if e.IsStep() && at.Comes(log) {
			pause := syscall.NsecToTimespec(int64(delay))
			_ = syscall.Nanosleep(&pause, nil) // time.Sleep rounds up to a millisecond
			must(t, victim.Process.Kill())
		}
	}
	err = victim.Wait()
	killed := victim.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if err != nil && !killed || bytes.Contains(output.Bytes(), []byte("FAIL")) {
		t.Fatalf("the victim failed by itself: %v\n%s", err, &output)
	}
	if !killed {
		return ""
	}
	return log.Stage()
}

// A store is killed again and again, without a clean Close between, until its work is done.
func TestAKillLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s subject) {
		random := crash.Random(t)
		dir := t.TempDir()
		scratch := t.TempDir()
		crash.Series(t, crash.Rounds(6, 1000), func(t *testing.T, log *crash.Log) crash.Outcome {
			if log.IsNew() {
				empty(t, dir)
			}
			at := crash.TakeAim(random, log, 1, 20)
			delay := time.Millisecond
			if at.From == crash.Opening {
				delay *= 5 // no event is told inside Open
			}
			hit := s.kill(t, dir, log, at, time.Duration(random.Int64N(int64(delay))))
			midway, err := s.checkCopy(t, dir, scratch, log)
			if err != nil {
				t.Fatalf("killed while %s: %v", log.Stage(), err)
			}
			return crash.Outcome{Log: log, Hit: hit, Midway: midway}
		})
	})
}

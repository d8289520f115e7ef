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

const childURL, childActivity = "KVMAP_TEST_CHILD_URL", "KVMAP_TEST_CHILD_ACTIVITY"

// TestChildProcess is the process that is killed. It writes its events to descriptor 3.
func TestChildProcess(t *testing.T) {
	for _, a := range crash.Activities {
		if a.Name == os.Getenv(childActivity) {
			pipe := os.NewFile(3, "events")
			tell := func(e crash.Event) {
				if err := json.NewEncoder(pipe).Encode(e); err != nil {
					os.Exit(1) // the test has died
				}
			}
			synctest.Test(t, func(t *testing.T) { must(t, a.Run(t.Context(), os.Getenv(childURL), tell, nil)) })
			return
		}
	}
	t.Skip("run by TestAKillLosesNothing")
}

// kill runs a child process, and returns the stage at which it was killed, unless it ended first.
func (s scenario) kill(t *testing.T, dir string, log *crash.Log, at *crash.Point, delay time.Duration) crash.Kind {
	events, pipe, err := os.Pipe()
	must(t, err)
	defer events.Close()
	var output bytes.Buffer
	child := self(t, "TestChildProcess", childURL+"="+s.url(dir), childActivity+"="+s.Name)
	child.ExtraFiles = []*os.File{pipe}
	child.Stdout = &output
	child.Stderr = &output
	must(t, child.Start())
	must(t, pipe.Close())
	for lines := bufio.NewScanner(events); lines.Scan(); {
		var e crash.Event
		must(t, json.Unmarshal(lines.Bytes(), &e))
		log.Add(e)
		if e.IsStep() && at.Reached(log) {
			pause := syscall.NsecToTimespec(int64(delay))
			_ = syscall.Nanosleep(&pause, nil) // time.Sleep rounds up to a millisecond
			must(t, child.Process.Kill())
		}
	}
	err = child.Wait()
	killed := child.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	if err != nil && !killed || bytes.Contains(output.Bytes(), []byte("FAIL")) {
		t.Fatalf("the child failed by itself: %v\n%s", err, &output)
	}
	if !killed {
		return ""
	}
	return log.Stage()
}

// A store is killed again and again, without a clean Close between, until its work is done.
func TestAKillLosesNothing(t *testing.T) {
	each(t, nil, func(t *testing.T, s scenario) {
		random := crash.Random(t)
		dir := t.TempDir()
		scratch := t.TempDir()
		crash.Series(t, crash.Rounds(6, 1000), func(t *testing.T, log *crash.Log) crash.Outcome {
			if log.IsNew() {
				empty(t, dir)
			}
			at := crash.PickPoint(random, log, 1, 20)
			delay := time.Millisecond
			if at.From == crash.Opening {
				delay *= 5 // no event is told inside Open
			}
			hit := s.kill(t, dir, log, at, time.Duration(random.Int64N(int64(delay))))
			midway, err := s.checkCopy(t, dir, scratch, log)
			if err != nil {
				t.Fatalf("killed while %s: %v", log.Stage(), err)
			}
			return crash.Outcome{Log: log, InterruptedAt: hit, Midway: midway}
		})
	})
}

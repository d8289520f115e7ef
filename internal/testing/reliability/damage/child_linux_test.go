package damage

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"testing"
	"time"
)

const (
	childVariable = "KVMAP_DAMAGE_CHILD"
	// memoryCap is the kernel's limit on a child's writable memory. The race detector needs most of it.
	memoryCap = 2 << 30
	// heapLimit catches what the cap lets by: one large allocation that is never touched.
	heapLimit = 512 << 20
	// trialTimeout is for a trial that takes some milliseconds.
	trialTimeout = time.Minute
)

// job is a run of trials for a child.
type job struct {
	URL, Dir string
	Images   []image
	Seed     uint64
	From, To int
}

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		m.Run()
	} else if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serve is the child. It reads a job, and writes a verdict for each trial.
func serve() error {
	var j job
	if err := gob.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: memoryCap, Max: memoryCap}); err != nil {
		return err
	}
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(heapLimit / 8)
	out := gob.NewEncoder(os.Stdout)
	for n := j.From; n < j.To; n++ {
		if err := writeFiles(j.Dir, choose(j.Images, j.Seed, n).files()); err != nil {
			return err
		}
		v := try(context.Background(), j.URL)
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		if memory.Sys > heapLimit {
			v.note(tooMuchMemory, "the process grew to %d MiB", memory.Sys>>20)
		}
		if err := out.Encode(v); err != nil || v.Outcome == tooMuchMemory {
			return err
		}
	}
	return nil
}

// run returns the verdicts of one child. They stop at a trial that ends it.
func (j job) run(ctx context.Context) (verdicts []verdict, err error) {
	var input, stderr bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(j); err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, os.Args[0])
	child.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	child.Stdin = &input
	child.Stderr = &stderr
	stdout, err := child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	watchdog := time.AfterFunc(trialTimeout, func() { _ = child.Process.Signal(syscall.SIGQUIT) }) // prints the stacks
	for results := gob.NewDecoder(stdout); ; watchdog.Reset(trialTimeout) {
		var v verdict
		if results.Decode(&v) != nil {
			break
		}
		verdicts = append(verdicts, v)
	}
	end := crashed
	if !watchdog.Stop() {
		end = hung
	}
	if err := child.Wait(); err != nil {
		verdicts = append(verdicts[:min(len(verdicts), j.To-j.From-1)], verdict{Outcome: end, Detail: fmt.Sprintf("%v: %.4000s", err, &stderr)})
	}
	return verdicts, nil
}

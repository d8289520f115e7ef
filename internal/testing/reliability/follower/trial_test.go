package follower

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// hangTimeout is how long a trial waits for progress.
const hangTimeout = time.Minute

// trial is one source, with the processes that write and follow it.
type trial struct {
	t      *testing.T
	url    string
	random *rand.Rand
	// replicas has the URL of each replica that was begun.
	replicas []string
	children []*child
	kills    int
	counts   [eventKinds]atomic.Int64
}

// child is a job, with the process that does it now.
type child struct {
	job    job
	cmd    *exec.Cmd
	stderr bytes.Buffer
	exited chan struct{}
}

func newTrial(t *testing.T, url string) *trial {
	return &trial{t: t, url: url, random: rand.New(rand.NewPCG(*seed, 0))}
}

func (tr *trial) newReplica() string {
	url := "bolt:" + filepath.Join(tr.t.TempDir(), "replica")
	tr.replicas = append(tr.replicas, url)
	return url
}

// Write counts the events that a child reports.
func (tr *trial) Write(events []byte) (int, error) {
	for _, e := range events {
		tr.counts[e].Add(1)
	}
	return len(events), nil
}

// command returns a process for a job, and its input. It exits when that is closed, as by this process's death.
func command(t testing.TB, j job) (*exec.Cmd, io.Writer) {
	encoded, err := json.Marshal(j)
	must(t, err)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded), "GORACE=halt_on_error=1")
	input, err := cmd.StdinPipe()
	must(t, err)
	return cmd, input
}

func (tr *trial) start(j job) *child {
	c := &child{job: j}
	tr.children = append(tr.children, c)
	tr.launch(c)
	return c
}

func (tr *trial) launch(c *child) {
	c.job.URL = tr.url
	c.job.Seed = tr.random.Uint64()
	c.stderr.Reset()
	cmd, _ := command(tr.t, c.job)
	cmd.Stdout = tr
	cmd.Stderr = &c.stderr
	must(tr.t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // it is killed, or says why it failed
	}()
	tr.t.Cleanup(func() { <-exited }) // the end of the test's context kills it
	c.cmd = cmd
	c.exited = exited
}

// kill ends a child at a random moment within the next few milliseconds.
func (tr *trial) kill(c *child) {
	tr.t.Helper()
	time.Sleep(time.Duration(tr.random.IntN(3000)) * time.Microsecond)
	_ = c.cmd.Process.Kill() // it may have failed already
	<-c.exited
	if c.cmd.ProcessState.Exited() {
		tr.fail(c)
	}
	tr.kills++
}

func (tr *trial) restart(c *child) {
	tr.t.Helper()
	tr.kill(c)
	tr.launch(c)
}

func (tr *trial) fail(c *child) {
	tr.t.Helper()
	tr.t.Fatalf("seed %d: a child with %d writers and %d replicas: %s", *seed, c.job.Writers, len(c.job.Replicas), &c.stderr)
}

// await waits until the children have reported n more of an event.
func (tr *trial) await(e event, n int64) {
	tr.t.Helper()
	tr.awaitTotal(e, tr.counts[e].Load()+n)
}

func (tr *trial) awaitTotal(e event, total int64) {
	tr.t.Helper()
	tr.awaitThat(func() bool { return tr.counts[e].Load() >= total })
}

func (tr *trial) awaitThat(done func() bool) {
	tr.t.Helper()
	for deadline := time.Now().Add(hangTimeout); !done(); time.Sleep(time.Millisecond) {
		for _, c := range tr.children {
			select {
			case <-c.exited:
				tr.fail(c)
			default:
			}
		}
		if time.Now().After(deadline) {
			tr.t.Fatalf("seed %d: no progress, after %v", *seed, tr)
		}
	}
}

// awaitProgress waits until both writers and followers have done more.
func (tr *trial) awaitProgress() {
	tr.t.Helper()
	tr.await(committed, 8)
	tr.await(applied, 8)
}

// finish kills the children, and checks each replica against the source.
func (tr *trial) finish() {
	tr.t.Helper()
	for _, c := range tr.children {
		tr.kill(c)
	}
	ctx, cancel := context.WithTimeout(tr.t.Context(), hangTimeout+time.Duration(len(tr.replicas))*5*time.Second)
	defer cancel()
	from, err := openSource(ctx, tr.url, unwrapped)
	must(tr.t, err)
	defer func() { must(tr.t, from.db.Close()) }()
	for _, url := range tr.replicas {
		r, err := openReplica(ctx, url, func(e event) { tr.counts[e].Add(1) })
		must(tr.t, err)
		err = retry(ctx, func() error { return r.catchUp(ctx, from) })
		must(tr.t, r.db.Close())
		must(tr.t, err)
	}
	tr.t.Log(tr)
}

func (tr *trial) String() string {
	return fmt.Sprintf("%d commits, %d feigned and %d real unknown outcomes, %d kills, %d listings, %d changes applied",
		tr.counts[committed].Load(), tr.counts[feignedUnknown].Load(), tr.counts[realUnknown].Load(),
		tr.kills, tr.counts[listed].Load(), tr.counts[applied].Load())
}

package all_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

// With these set, the test binary is a worker: it opens the bank, prints a line,
// waits for a line, and does a job, which prints numbers.
const jobVariable, urlVariable = "KVMAP_TEST_JOB", "KVMAP_TEST_URL"

const (
	workers = 3
	rounds  = 30 // of each worker's job
)

var jobs = map[string]func(b *bank, ctx context.Context, round int) error{
	"sign up": (*bank).signUp, "transfer": (*bank).transfer, "count": (*bank).count,
	"count under the lock": (*bank).countUnderLock, "hold the lock": (*bank).holdLock,
}

func work(job string) (status int) {
	ctx := context.Background()
	b, err := openBank(ctx, os.Getenv(urlVariable))
	fmt.Println(0)
	if err == nil {
		_, err = fmt.Scanln()
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test's process is gone
		os.Exit(2)
	}()
	for round := 0; round < rounds && err == nil; round++ {
		err = jobs[job](b, ctx, round)
	}
	if err == nil {
		err = b.db.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// signUp prints the round if this worker is the one to get its address.
func (b *bank) signUp(ctx context.Context, round int) error {
	err := b.users.Insert(ctx, &user{Email: fmt.Sprintf("user%d@example.com", round)})
	if errors.Is(err, mapper.ErrExists) {
		return nil
	} else if err == nil {
		fmt.Println(round + 1)
	}
	return err
}

const accounts, opening = 4, 100

// transfer moves money, counts that, and prints the total that a View sees.
func (b *bank) transfer(ctx context.Context, _ int) error {
	ids := rand.Perm(accounts)
	err := b.db.Update(ctx, func(ctx context.Context) error {
		pair, err := b.accounts.GetMany(ctx, []int64{int64(ids[0] + 1), int64(ids[1] + 1)})
		if err != nil {
			return err
		}
		amount := rand.N(pair[0].Balance + 1)
		pair[0].Balance -= amount
		pair[1].Balance += amount
		return errors.Join(b.accounts.Put(ctx, pair...), errorOf(b.counters.Add(ctx, "transfers", 1)))
	})
	total, viewErr := b.total(ctx)
	fmt.Println(total)
	return errors.Join(err, viewErr)
}

// total reads the accounts one by one, so that only the View keeps them together.
func (b *bank) total(ctx context.Context) (total int, err error) {
	err = b.db.View(ctx, func(ctx context.Context) error {
		total = 0
		for id := range int64(accounts) {
			a, err := b.accounts.Get(ctx, id+1)
			if err != nil {
				return err
			}
			total += a.Balance
		}
		return nil
	})
	return total, err
}

func (b *bank) count(ctx context.Context, _ int) error {
	n, err := b.counters.Add(ctx, "n", 1)
	fmt.Println(n)
	return err
}

// countUnderLock reads and writes in two steps, so that only the lock keeps
// the workers apart. The count is then the token.
func (b *bank) countUnderLock(ctx context.Context, _ int) error {
	lock, err := b.locks.Lock(ctx, "n")
	if err != nil {
		return err
	}
	defer time.Sleep(2 * time.Millisecond) // lets the others in
	return lock.Run(ctx, func(ctx context.Context) error {
		counts, err := b.counters.GetMany(ctx, []string{"n"})
		if err != nil {
			return err
		}
		n := counts["n"] + 1
		fmt.Println(n)
		if n != lock.Token() {
			return fmt.Errorf("holder %d has the token %d", n, lock.Token())
		}
		return b.counters.Set(ctx, "n", n)
	})
}

func (b *bank) holdLock(ctx context.Context, _ int) error {
	lock, err := b.locks.Lock(ctx, "n")
	if err != nil {
		return err
	}
	fmt.Println(lock.Token())
	<-lock.Context().Done()
	return context.Cause(lock.Context())
}

// worker is the test's end of a worker.
type worker struct {
	*exec.Cmd
	in     io.Writer
	out    io.Reader
	errors strings.Builder
}

// startWorkers returns once all have opened the store and begun their job.
func startWorkers(t *testing.T, n int, url, job string) (started []*worker) {
	t.Helper()
	program, err := os.Executable()
	ok(t, err)
	for range n {
		w := &worker{Cmd: exec.CommandContext(t.Context(), program)}
		w.Env = append(os.Environ(), jobVariable+"="+job, urlVariable+"="+url, "GORACE=atexit_sleep_ms=0")
		in, inErr := w.StdinPipe()
		out, outErr := w.StdoutPipe()
		w.in = in
		w.out = bufio.NewReader(out)
		w.Stderr = &w.errors
		ok(t, errors.Join(inErr, outErr, w.Start()))
		t.Cleanup(func() { _ = w.Wait() }) // the test's context has killed it, if it still ran
		started = append(started, w)
	}
	for _, w := range started {
		w.next()
	}
	for _, w := range started {
		_, _ = fmt.Fprintln(w.in) // one that has failed says why when it is waited for
	}
	return started
}

func (w *worker) next() (n int, more bool) {
	_, err := fmt.Fscanln(w.out, &n)
	return n, err == nil
}

// runWorkers returns all that the workers of a job print.
func runWorkers(t *testing.T, url, job string) (printed []int) {
	t.Helper()
	for _, w := range startWorkers(t, workers, url, job) {
		for n, more := w.next(); more; n, more = w.next() {
			printed = append(printed, n)
		}
		if err := w.Wait(); err != nil {
			t.Fatalf("a worker failed with %v: %s", err, &w.errors)
		}
	}
	return printed
}

package follower

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"time"

	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
)

// jobVariable holds the job of a child process, as JSON.
const jobVariable = "KVMAP_FOLLOWER_JOB"

// job is what a child process does until it is killed.
type job struct {
	URL  string
	Seed uint64
	// Writers is how many goroutines write.
	Writers int
	// Replicas has the URL of each replica to keep up.
	Replicas []string
	// Stamping is the benchmark's job, in place of the others.
	Stamping bool
}

// event is one byte of a child's output.
type event byte

const (
	committed event = iota
	feignedUnknown
	realUnknown
	listed
	applied
	eventKinds
)

func reportToParent(e event) { _, _ = os.Stdout.Write([]byte{byte(e)}) }

// run returns only with a failure of the check, or once the parent has gone.
func (j job) run() error {
	ctx := context.Background()
	if j.Stamping {
		return stampOnRequest(ctx, j.URL)
	}
	failed := make(chan error)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		failed <- errors.New("the parent has gone")
	}()
	go func() { failed <- j.work(ctx) }()
	return <-failed
}

func (j job) work(ctx context.Context) error {
	var from *source
	err := retry(ctx, func() (err error) {
		from, err = openSource(ctx, j.URL, func(s stores.Store) stores.Store { return uncertain{wrapper{s}, reportToParent} })
		return err
	})
	if err != nil {
		return err
	}
	failed := make(chan error)
	for i := range j.Writers {
		go func() { failed <- writeForever(ctx, from, rand.New(rand.NewPCG(j.Seed, uint64(i)))) }()
	}
	for _, url := range j.Replicas {
		r, err := openReplica(ctx, url, reportToParent)
		if err != nil {
			return err
		}
		go func() { failed <- retry(ctx, func() error { return r.follow(ctx, from, 0) }) }()
	}
	return <-failed
}

func openSource(ctx context.Context, url string, wrap func(stores.Store) stores.Store) (*source, error) {
	store, err := stores.Open(ctx, url, stores.Options{})
	if err != nil {
		return nil, err
	}
	return newSource(ctx, wrap(store))
}

func unwrapped(s stores.Store) stores.Store { return s }

// writeForever pauses between writes, so that followers, which sync each change, keep up.
func writeForever(ctx context.Context, to *source, random *rand.Rand) error {
	for {
		if err := retry(ctx, func() error { return to.write(ctx, random) }); err != nil {
			return err
		}
		time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
	}
}

// retry calls fn again after each error that a fault explains. No fault here loses a commit, so
// ErrTooOld is not one of them.
func retry(ctx context.Context, fn func() error) error {
	for {
		err := fn()
		if !isAny(err, mapper.ErrUnavailable, mapper.ErrUnknownOutcome, mapper.ErrConflict, mapper.ErrSnapshotLost) {
			return err
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

package main

import (
	"context"
	"errors"
	"log"
	"time"

	"github.com/kvmap/kvmap/mapper"
)

const (
	// jobLease is how long a worker has for a job. After that any worker may take it again.
	jobLease = time.Minute
	// pollInterval is how soon a worker finds the jobs that are due again, or that another process added.
	pollInterval = 10 * time.Second
)

// Job is a welcome that is still to be sent.
type Job struct {
	_      struct{} `kv:"entity=jobs"`
	ID     int64    `kv:"key,auto"`
	Tenant string
	Email  string
	Due    time.Time `kv:"index"`
}

// enqueue adds a job in the transaction of ctx. A worker is woken only once it can see the job.
func (s *Service) enqueue(ctx context.Context, job *Job) error {
	job.Due = time.Now()
	if err := s.jobs.Insert(ctx, job); err != nil {
		return err
	}
	mapper.AfterCommit(ctx, func() {
		select {
		case s.wake <- struct{}{}:
		default: // a worker is about to look anyway
		}
	})
	return nil
}

// Work does each job at least once, until ctx ends. Any number of workers may run, in any process.
func (s *Service) Work(ctx context.Context, do func(context.Context, *Job) error) {
	for ctx.Err() == nil {
		worked, err := s.workOnce(ctx, do)
		if err != nil && ctx.Err() == nil {
			log.Printf("job: %v", err)
		}
		if worked {
			continue
		}
		select {
		case <-s.wake:
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

func (s *Service) workOnce(ctx context.Context, do func(context.Context, *Job) error) (worked bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, jobLease)
	defer cancel()
	job, err := s.claim(ctx)
	if errors.Is(err, mapper.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if err := do(ctx, job); err != nil {
		return true, err
	}
	return true, s.jobs.Delete(ctx, job.ID)
}

// claim takes the job that has been due the longest, and hides it from other workers for a lease.
func (s *Service) claim(ctx context.Context) (job *Job, err error) {
	err = s.db.Update(ctx, func(ctx context.Context) error {
		job, err = s.jobs.Where(mapper.Le("Due", time.Now())).OrderBy("Due").First(ctx)
		if err != nil {
			return err
		}
		job.Due = time.Now().Add(jobLease)
		return s.jobs.Put(ctx, job)
	})
	return job, err
}

package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
)

// pool lends sessions to a bounded number of callers.
type pool struct {
	db *sql.DB
	// keep holds on to connections between calls, for their prepared statements.
	// The application's own must go back to it.
	keep bool
	vet  func(*session) error // if set, runs on each new session
	free chan *session        // nil stands for one not yet opened
}

func newPool(db *sql.DB, size int, keep bool) *pool {
	p := &pool{db: db, keep: keep, free: make(chan *session, size)}
	for range size {
		p.free <- nil
	}
	return p
}

// with runs fn on a session, and returns its error as it is.
func (p *pool) with(ctx context.Context, fn func(*session) error) (err error) {
	var s *session
	var open bool
	select {
	case s, open = <-p.free:
		if !open {
			return errs.New(stores.ErrClosed, "the store is closed")
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		if s != nil && (!p.keep || s.broken) {
			_ = s.close() // the call's outcome does not depend on it
			s = nil
		}
		p.free <- s
	}()
	if s == nil {
		if s, err = p.open(ctx); err != nil {
			return err
		}
	}
	s.ctx = ctx
	return fn(s)
}

func (p *pool) open(ctx context.Context) (*session, error) {
	s := &session{ctx: ctx, statements: map[string]*sql.Stmt{}}
	err := whileBusy(ctx, func() (err error) {
		s.conn, err = p.db.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, describe(err)
	}
	if p.vet != nil {
		if err := p.vet(s); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

func (p *pool) close() (err error) {
	for range cap(p.free) {
		if s := <-p.free; s != nil {
			err = errors.Join(err, s.close())
		}
	}
	close(p.free)
	return err
}

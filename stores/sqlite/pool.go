package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/kvmap/kvmap/stores"
)

// pool lends sessions to a bounded number of callers.
type pool struct {
	db *sql.DB
	// keepSessions holds on to connections between calls, for their prepared statements. It is false
	// for the application's database, whose connections must be given back.
	keepSessions bool
	onOpen       func(*session) error // if set, runs on each new session
	free         chan *session        // nil stands for one not yet opened
}

func newPool(db *sql.DB, size int, keepSessions bool) *pool {
	p := &pool{db: db, keepSessions: keepSessions, free: make(chan *session, size)}
	for range size {
		p.free <- nil
	}
	return p
}

// withSession waits for a free session and runs fn on it. It returns the error of fn unchanged.
func (p *pool) withSession(ctx context.Context, fn func(*session) error) (err error) {
	var s *session
	var open bool
	select {
	case s, open = <-p.free:
		if !open {
			return stores.Errorf(stores.ErrClosed, "the store is closed")
		}
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() {
		if s != nil && (!p.keepSessions || s.broken) {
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
	err := retryWhileBusy(ctx, func() (err error) {
		s.conn, err = p.db.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, classifyError(err)
	}
	if p.onOpen != nil {
		if err := p.onOpen(s); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	return s, nil
}

// close waits for every session to come back, and closes it.
func (p *pool) close() (err error) {
	for range cap(p.free) {
		if s := <-p.free; s != nil {
			err = errors.Join(err, s.close())
		}
	}
	close(p.free)
	return err
}

package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A request goes through pgconn's pipeline and not pgx's SendBatch, which closes the
// connection when the context ends, and cannot choose for each connection whether
// to prepare statements.

// statement is one of a request's statements, with what to do with its result.
type statement struct {
	sql  string
	args []any
	// onRow is called for every row, whose columns are valid until it returns.
	onRow func(*pgconn.ResultReader) error
	// onSuccess is called once the statement has succeeded.
	onSuccess func(pgconn.CommandTag)

	// prepares is set if the pipeline prepares the statement before it runs it.
	prepares *preparedStatement
}

// exchange sends the statements and reads their results. After an error, the
// pipeline is left open for drain.
func (r *request) exchange(ctx context.Context) error {
	evicted := r.conn.prepared.evict()
	for _, name := range evicted {
		r.pipeline.SendDeallocate(name)
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	if err := r.awaitAnswer(ctx); err != nil {
		return err
	}
	r.conn.transferWatcher.Watch(ctx)
	defer r.conn.transferWatcher.Unwatch()
	for range evicted {
		if _, err := r.pipeline.GetResults(); err != nil {
			return err
		}
	}
	for i := range r.statements {
		r.reachedLast = i >= len(r.statements)-1-r.afterCommit
		if err := r.read(ctx, &r.statements[i]); err != nil {
			return err
		}
	}
	return r.pipeline.Close()
}

// write sends all the statements in one flush.
func (r *request) write(ctx context.Context) error {
	args := &r.conn.args
	defer args.trim()
	for i := range r.statements {
		s := &r.statements[i]
		if err := args.encode(r.conn.TypeMap(), s.args); err != nil {
			return err
		}
		r.writeStatement(s, args)
	}
	r.conn.transferWatcher.Watch(ctx)
	defer r.conn.transferWatcher.Unwatch()
	return r.pipeline.Sync()
}

// writeStatement adds a statement to the pipeline: unprepared, already prepared, or to be prepared
// first.
func (r *request) writeStatement(s *statement, args *arguments) {
	if r.unprepared || !r.conn.keepsStatements() {
		r.pipeline.SendQueryParams(s.sql, args.values, args.types, allBinary, allBinary)
		return
	}
	prepared := r.conn.prepared.get(s.sql)
	if prepared.description != nil {
		r.pipeline.SendQueryStatement(prepared.description, args.values, allBinary, allBinary)
		return
	}
	if prepared.sentInRequest != r.conn.requests {
		// A request whose answer was not read may have prepared it already.
		r.pipeline.SendDeallocate(prepared.name)
		r.pipeline.SendPrepare(prepared.name, s.sql, args.types)
		prepared.sentInRequest = r.conn.requests
		s.prepares = prepared
	}
	r.pipeline.SendQueryPrepared(prepared.name, args.values, allBinary, allBinary)
}

// awaitAnswer waits for the first byte of the answer. If the context ends first, it returns the
// context's error and leaves the connection usable. The server sends nothing until it has finished
// or has 8 KiB to send, so this is where a call waits when the server stalls.
func (r *request) awaitAnswer(ctx context.Context) error {
	r.conn.waitWatcher.Watch(ctx)
	defer r.conn.waitWatcher.Unwatch()
	if _, err := r.conn.PgConn().Frontend().PeekMessageType(); err != nil {
		return ctx.Err() // the next read meets any other failure again, and closes the connection
	}
	return nil
}

// read reads one statement's result, and reports it to the tracer if there is one.
func (r *request) read(ctx context.Context, s *statement) error {
	var began time.Time
	if r.conn.tracer != nil {
		began = time.Now()
	}
	tag, err := r.readResult(ctx, s)
	if r.conn.tracer != nil {
		r.conn.tracer.TraceBatchQuery(ctx, r.conn.Conn,
			pgx.TraceBatchQueryData{SQL: s.sql, Args: s.args, CommandTag: tag, Err: err, ReadStartTime: began})
	}
	if err != nil {
		return err
	}
	if s.onSuccess != nil {
		s.onSuccess(tag)
	}
	return nil
}

func (r *request) readResult(ctx context.Context, s *statement) (tag pgconn.CommandTag, err error) {
	if s.prepares != nil {
		if err := r.readDescription(s.prepares); err != nil {
			return tag, err
		}
	}
	result, err := r.pipeline.GetResults()
	if err != nil {
		return tag, err
	}
	reader := result.(*pgconn.ResultReader)
	if s.onRow == nil {
		return reader.Close()
	}
	// The rows stay open after an error, since closing them waits for the rest.
	for reader.NextRow() {
		// A commit reads on after its context ends: its answer is short, and tells the outcome.
		if !r.isCommit && ctx.Err() != nil {
			return tag, ctx.Err()
		}
		if err := s.onRow(reader); err != nil {
			return tag, err
		}
	}
	return reader.Close()
}

// readDescription reads the results of deallocating and preparing a statement.
func (r *request) readDescription(prepared *preparedStatement) error {
	if _, err := r.pipeline.GetResults(); err != nil {
		return err
	}
	result, err := r.pipeline.GetResults()
	if err != nil {
		return err
	}
	prepared.description = result.(*pgconn.StatementDescription)
	prepared.description.Name = prepared.name
	return nil
}

// tracedExchange is exchange, reported as a batch to the tracer of the application's pool.
func (r *request) tracedExchange(ctx context.Context) error {
	if r.conn.tracer == nil {
		return r.exchange(ctx)
	}
	batch := &pgx.Batch{}
	for _, s := range r.statements {
		batch.Queue(s.sql, s.args...)
	}
	ctx = r.conn.tracer.TraceBatchStart(ctx, r.conn.Conn, pgx.TraceBatchStartData{Batch: batch})
	err := r.exchange(ctx)
	r.conn.tracer.TraceBatchEnd(ctx, r.conn.Conn, pgx.TraceBatchEndData{Err: err})
	return err
}

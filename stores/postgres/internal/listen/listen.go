// Package listen receives PostgreSQL's notifications.
package listen

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// pingInterval is how long a connection may be silent before it is tested, and answerTimeout how
	// long the server then has to answer.
	pingInterval  = 15 * time.Second
	answerTimeout = 5 * time.Second
	closeTimeout  = time.Second
)

// Run calls ready once conn listens on a channel, and then receive with each payload, until ctx
// ends or the connection does. It closes conn.
//
// It receives nothing if the application has set OnNotification, which then gets the notifications.
func Run(ctx context.Context, conn *pgx.Conn, channel string, ready func(), receive func(payload string)) error {
	defer closeConn(conn)
	if err := execute(ctx, conn, "LISTEN "+pgx.Identifier{channel}.Sanitize()); err != nil {
		return err
	}
	ready()
	for {
		waiting, cancel := context.WithTimeout(ctx, pingInterval)
		notification, err := conn.WaitForNotification(waiting)
		silent := waiting.Err() != nil
		cancel()
		switch {
		case notification != nil:
			receive(notification.Payload)
		case err == nil: // OnNotification has had it
		case !silent:
			return err
		default:
			if err := execute(ctx, conn, "-- ping"); err != nil {
				return err
			}
		}
	}
}

func execute(ctx context.Context, conn *pgx.Conn, sql string) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	return conn.PgConn().Exec(ctx, sql).Close()
}

func closeConn(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // it ends up closed even after an error
}

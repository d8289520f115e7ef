// Sessions keeps logins that end by themselves when they go unused.
//
//	go run ./examples/sessions -store sessions.db
package main

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"github.com/kvmap/kvmap/kv"
	"github.com/kvmap/kvmap/mapper"
	_ "github.com/kvmap/kvmap/stores/all"
)

// idle is how long a session lasts without use: short, so that you see it end.
const idle = 2 * time.Second

// Session needs no tags.
type Session struct {
	User  string
	Since time.Time
}

type sessions struct{ byDigest *kv.Map[Session] }

// digest keeps the tokens themselves out of the store and its backups.
func digest(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// logIn returns the token for the user's cookie.
func (s sessions) logIn(ctx context.Context, user string) (string, error) {
	token := rand.Text()
	session := Session{User: user, Since: time.Now()}
	if err := s.byDigest.Set(ctx, digest(token), session, kv.TTL(idle)); err != nil {
		return "", err
	}
	return token, nil
}

// use prolongs a session and returns it, or kv.ErrNotFound. Touch cannot bring
// back one that has just ended, as a Set would.
func (s sessions) use(ctx context.Context, token string) (Session, error) {
	if err := s.byDigest.Touch(ctx, digest(token), idle); err != nil {
		return Session{}, err
	}
	return s.byDigest.Get(ctx, digest(token))
}

func main() {
	url := flag.String("store", "mem:", "the store's URL")
	flag.Parse()
	if err := run(context.Background(), os.Stdout, *url); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, url string) (err error) {
	db, err := mapper.Open(ctx, url)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	byDigest, err := kv.Open[Session](ctx, db, "sessions")
	if err != nil {
		return err
	}
	s := sessions{byDigest: byDigest}
	token, err := s.logIn(ctx, "ada")
	if err != nil {
		return err
	}
	for _, pause := range []time.Duration{idle * 3 / 5, idle * 3 / 5, idle * 6 / 5} {
		time.Sleep(pause)
		session, err := s.use(ctx, token)
		if errors.Is(err, kv.ErrNotFound) {
			fmt.Fprintf(out, "%v later: the session has ended\n", pause)
			continue
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%v later: %s is logged in\n", pause, session.User)
	}
	return nil
}

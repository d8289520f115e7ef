package servertest_test

import (
	"bufio"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/servertest"
)

func TestServersStopAndComeBackOnTheSamePort(t *testing.T) {
	for _, engine := range []*servertest.Engine{servertest.Postgres, servertest.Redis, servertest.Etcd} {
		t.Run(engine.String(), func(t *testing.T) {
			s := servertest.New(t, engine)
			for _, end := range []func(){s.Stop, s.Kill} {
				end()
				if listens(s.Addr) {
					t.Fatal("the server still listens")
				}
				if err := s.Restart(); err != nil || !listens(s.Addr) {
					t.Fatalf("the server is not back: %v", err)
				}
			}
		})
	}
}

func listens(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	return err == nil && conn.Close() == nil
}

func TestFailedStartShowsTheLog(t *testing.T) {
	servertest.New(t, servertest.Redis) // skips without the program
	if _, err := servertest.Start(servertest.Redis, "--no-such-setting", "1"); err == nil || !strings.Contains(err.Error(), "no-such-setting") {
		t.Errorf("got %v, want the server's complaint", err)
	}
}

// dialRedis returns a function that sends a command and gives the first line
// of the reply, or nothing if the connection is lost.
func dialRedis(t *testing.T, addr string) func(command string) string {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	replies := bufio.NewReader(conn)
	send := func(command string) string {
		fmt.Fprintf(conn, "%s\r\n", command)
		line, _ := replies.ReadString('\n')
		return strings.TrimSpace(line)
	}
	send("AUTH " + servertest.Password)
	return send
}

func TestProxyCountsAndDropsRequests(t *testing.T) {
	server := servertest.New(t, servertest.Redis)
	proxy := servertest.NewProxy(t, server)
	direct := dialRedis(t, server.Addr)
	send := dialRedis(t, proxy.Addr)
	if n := proxy.RoundTrips(func() { send("PING"); send("PING") }); n != 2 {
		t.Errorf("counted %d round trips, want 2", n)
	}
	for answered, want := range map[bool]string{false: ":2", true: ":3"} {
		key := fmt.Sprint("counter", answered)
		send := dialRedis(t, proxy.Addr)
		proxy.Drop(servertest.Drop{Marker: []byte(key), Later: 1, Answered: answered})
		if first, second := send("INCR "+key), send("INCR "+key); first != ":1" || second != "" {
			t.Errorf("answered %t: got %q and %q, want only the first reply", answered, first, second)
		}
		if got := direct("INCR " + key); got != want {
			t.Errorf("answered %t: the counter is at %s, want %s", answered, got, want)
		}
	}
}

package redis

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/kvmap/kvmap/stores/redis/internal/transport"
)

// A read changes nothing, so it need not be refused beforehand, as primary.lua does. The commands
// that follow it in its pipeline show which server answered, and a wrong server's reply is dropped.
//
// INFO shows that, but costs the server several times as much as a get. A connection leads to one
// run of one server for as long as it lasts, so INFO is needed only once on each. The client does not
// say which connection it used, so each gets a name, which later requests ask for.

const (
	// maxNames is how many connections are remembered. One that is forgotten is named again.
	maxNames = 32
	// refusalMemory is how long reads go without names after a refusal, which may have been a passing one.
	refusalMemory = time.Minute
)

var (
	infoCommand    = transport.Command{"INFO", "server", "replication"}
	getNameCommand = transport.Command{"CLIENT", "GETNAME"}
	// primaryOnlyCommand waits for no replica, so it returns at once. On a replica it is an error.
	// Unlike ROLE, it is not among the @dangerous commands.
	primaryOnlyCommand = transport.Command{"WAIT", "0", "0"}
)

// approvedServer is one run of a server that has passed inspection.
type approvedServer struct {
	runID string
	// refusedAt is when the server, or a proxy before it, last refused a command that names need.
	refusedAt atomic.Pointer[time.Time]

	mu    sync.RWMutex
	names []string // of connections that lead to this server, newest first
}

// readApproved sends commands that change nothing, and returns the approved server's replies.
func (p *primary) readApproved(ctx context.Context, commands ...transport.Command) (replies []rueidis.RedisMessage, err error) {
	err = p.serverCheck.onApproved(ctx, p.conn, func(server *approvedServer) error {
		replies, err = server.read(ctx, p.conn, commands)
		return err
	})
	return replies, err
}

// read returns errUninspected unless this server answers, as a primary.
func (s *approvedServer) read(ctx context.Context, c *transport.Conn, commands []transport.Command) ([]rueidis.RedisMessage, error) {
	// The names of the application's connections are its own to choose.
	if !c.Owned() || s.refusesNames() {
		return s.readWithInfo(ctx, c, commands)
	}
	replies, err := s.readWithName(ctx, c, commands)
	if !transport.IsServerError(err) || transport.HasErrorCode(err, "NOSCRIPT") {
		return replies, err
	}
	// The server is a replica, or refuses the read itself, or refuses only what names need.
	replies, err = s.readWithInfo(ctx, c, commands)
	if err != nil {
		return nil, err
	}
	s.refusedAt.Store(new(time.Now()))
	return replies, nil
}

// readWithInfo checks the server by INFO.
func (s *approvedServer) readWithInfo(
	ctx context.Context, c *transport.Conn, commands []transport.Command,
) ([]rueidis.RedisMessage, error) {
	replies, err := c.Read(ctx, append(slices.Clip(commands), infoCommand)...)
	if err != nil {
		return nil, err
	}
	info, err := replies[len(commands)].ToString()
	if err != nil {
		return nil, err
	}
	if !strings.Contains(info, "run_id:"+s.runID) || !strings.Contains(info, "role:master") {
		return nil, errUninspected
	}
	return replies[:len(commands)], nil
}

// readWithName checks the server by the connection's name. If that is not known, it reads again.
func (s *approvedServer) readWithName(
	ctx context.Context, c *transport.Conn, commands []transport.Command,
) ([]rueidis.RedisMessage, error) {
	if !s.hasNames() {
		return s.readAndName(ctx, c, commands)
	}
	replies, err := c.Read(ctx, append(slices.Clip(commands), primaryOnlyCommand, getNameCommand)...)
	if err != nil {
		return nil, err
	}
	name, _ := replies[len(replies)-1].ToString() // the error is for a connection with no name
	if !s.knows(name) {
		return s.readAndName(ctx, c, commands)
	}
	return replies[:len(commands)], nil
}

// readAndName checks the server by INFO, and names the connection. No name is given twice, so one
// that went to a wrong server is never known.
func (s *approvedServer) readAndName(
	ctx context.Context, c *transport.Conn, commands []transport.Command,
) ([]rueidis.RedisMessage, error) {
	name := "kvmap-" + rand.Text()
	replies, err := s.readWithInfo(ctx, c, append(slices.Clip(commands), transport.Command{"CLIENT", "SETNAME", name}))
	if err != nil {
		return nil, err
	}
	s.remember(name)
	return replies[:len(commands)], nil
}

func (s *approvedServer) refusesNames() bool {
	at := s.refusedAt.Load()
	return at != nil && time.Since(*at) < refusalMemory
}

func (s *approvedServer) hasNames() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.names) > 0
}

func (s *approvedServer) knows(name string) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Contains(s.names, name)
}

func (s *approvedServer) remember(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names = slices.Insert(s.names[:min(len(s.names), maxNames-1)], 0, name)
}

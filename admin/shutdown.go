package admin

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

var errShutdown = errors.New("its server is shutting down")

// shutdowns tells when the servers that call the handler begin to shut down. The zero value is ready to use.
type shutdowns struct {
	mu       sync.Mutex
	byServer map[*http.Server]context.Context
}

// of returns a context that ends when [http.Server.Shutdown] is called on the server of a request.
func (s *shutdowns) of(r *http.Request) context.Context {
	server, ok := r.Context().Value(http.ServerContextKey).(*http.Server)
	if !ok {
		return context.Background()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx, known := s.byServer[server]; known {
		return ctx
	}
	if s.byServer == nil {
		s.byServer = map[*http.Server]context.Context{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	server.RegisterOnShutdown(cancel)
	s.byServer[server] = ctx
	return ctx
}

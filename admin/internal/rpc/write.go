package rpc

import (
	"context"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/edit"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (s *server) edit(ctx context.Context, request edit.Request) (edit.Result, error) {
	all, err := untyped.Load(ctx, s.db)
	if err != nil {
		return edit.Result{}, err
	}
	result, err := edit.Apply(ctx, all, request)
	return result, browse.WithKeyText(all, err)
}

func (s *server) setKey(ctx context.Context, request edit.KeyRequest) (adminwire.Nothing, error) {
	return false, edit.SetKey(ctx, s.mapper, request)
}

func (s *server) reindex(ctx context.Context, request edit.ReindexRequest) ([]string, error) {
	all, err := untyped.Load(ctx, s.db)
	if err != nil {
		return nil, err
	}
	names, err := edit.Reindex(ctx, all, request)
	return names, browse.WithKeyText(all, err)
}

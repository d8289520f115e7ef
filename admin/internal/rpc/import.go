package rpc

import (
	"context"
	"fmt"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/untyped"
)

func (s *server) upload(_ context.Context, part adminwire.UploadRequest) (adminwire.Nothing, error) {
	return false, s.uploads.add(part)
}

func (s *server) stopImport(_ context.Context, id string) (adminwire.Nothing, error) {
	s.uploads.stop(id)
	return false, nil
}

func (s *server) abandon(ctx context.Context, entity string) (dump.Abandoned, error) {
	return dump.Abandon(ctx, s.db, entity)
}

func (s *server) runImport(ctx context.Context, request adminwire.ImportRequest, a *answer[adminwire.ImportNews]) error {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	source, err := s.uploads.begin(request.ID, interrupt)
	if err != nil {
		return nothingImported(err)
	}
	defer s.uploads.end(request.ID)
	declares, err := source.Finish()
	if err != nil {
		return nothingImported(err)
	}
	if declares {
		// Side by side, two imports could both declare one name, and a failed one remove the other's entity.
		if err := s.declaring.Acquire(ctx, 1); err != nil {
			return nothingImported(err)
		}
		defer s.declaring.Release(1)
	}
	all, err := untyped.Load(ctx, s.db)
	if err != nil {
		return nothingImported(err)
	}

	tell := func(news adminwire.ImportNews) {
		_ = a.send(adminwire.Frame[adminwire.ImportNews]{Result: news, HasResult: true}) // a client that has gone also cancels the call
	}
	opts := dump.Options{Source: request.Source, Replace: request.Replace, InProgram: true}
	opts.Progress = func(stage string, n int) { tell(adminwire.ImportNews{Stage: stage, Records: n}) }
	if request.SkipBad {
		opts.Skip = func(err error) { tell(adminwire.ImportNews{Skipped: adminwire.NewFailure(err)}) }
	}
	result, err := dump.ImportFrom(ctx, s.db, source, opts)
	if err != nil {
		return browse.WithKeyText(all, err)
	}
	tell(adminwire.ImportNews{Result: &result})
	return nil
}

func nothingImported(err error) error { return fmt.Errorf("%w\n%w", err, dump.ErrNothingImported) }

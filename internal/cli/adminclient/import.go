package adminclient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/crypt"
)

// Import is [dump.ImportFrom] for the program's store. It reads and checks the source here, for
// which an encrypted entity needs its keys, and the program writes the records.
func (c *Client) Import(ctx context.Context, keys *crypt.Keyring, source dump.Source, opts dump.Options) (dump.Result, error) {
	store, err := c.OpenLive(ctx)
	if err != nil {
		return dump.Result{}, err
	}
	defer store.Close()
	if !store.writes {
		return dump.Result{}, adminwire.ErrNoWrites
	}
	db := core.New(store)
	db.UseKeys(keys)

	id := rand.Text()
	stop := func() {
		_, _ = Do(context.WithoutCancel(ctx), c, adminwire.StopImport, id) // otherwise the upload expires, or the import finishes
	}
	skipped, err := dump.Pack(ctx, db, source, opts, &uploader{ctx: ctx, client: c, id: id})
	if err != nil {
		stop()
		return dump.Result{}, err
	}
	// An interruption leaves the connection open, to hear what the program has taken back.
	defer context.AfterFunc(ctx, stop)()
	result, err := c.importUpload(context.WithoutCancel(ctx), id, opts)
	if ctx.Err() != nil && errors.Is(err, adminwire.ErrNoUpload) {
		return dump.Result{}, fmt.Errorf("%w\n%w", ctx.Err(), dump.ErrNothingImported)
	}
	if err != nil {
		return dump.Result{}, err
	}
	result.Skipped += skipped
	return result, nil
}

func (c *Client) importUpload(ctx context.Context, id string, opts dump.Options) (result dump.Result, _ error) {
	request := adminwire.ImportRequest{ID: id, Source: opts.Source, Replace: opts.Replace, SkipBad: opts.Skip != nil}
	err := stream(ctx, c, adminwire.Import, request, func(news adminwire.ImportNews) bool {
		switch {
		case news.Result != nil:
			result = *news.Result
		case news.Skipped != nil && opts.Skip != nil:
			opts.Skip(news.Skipped)
		case opts.Progress != nil:
			opts.Progress(news.Stage, news.Records)
		}
		return true
	})
	if _, answered := errors.AsType[*adminwire.Failure](err); !answered && errors.Is(err, errs.ErrUnknownOutcome) {
		return result, fmt.Errorf("%w\nthe program takes back an import that had not finished: "+
			"if kvmap status goes on listing it, run it again to finish it", err)
	}
	return result, err
}

// uploader sends what it is given as the parts of an upload.
type uploader struct {
	ctx    context.Context //nolint:containedctx // it lasts for the one upload
	client *Client
	id     string
	offset int64
}

func (u *uploader) Write(p []byte) (n int, _ error) {
	// A part changes nothing in the store, so a lost answer is no unknown outcome.
	call := adminwire.Upload
	call.Writes = false
	for part := range slices.Chunk(p, adminwire.UploadPart) {
		if _, err := Do(u.ctx, u.client, call, adminwire.UploadRequest{ID: u.id, Offset: u.offset, Data: part}); err != nil {
			return n, err
		}
		u.offset += int64(len(part))
		n += len(part)
	}
	return n, nil
}

package vold

import "context"

// semaphore has an element for each holder.
type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}: // spares making the context's channel
		return nil
	default:
	}
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }

// readers lets few requests read records at once, since each has a scan's worth
// in memory before it can count them. Long reads cannot take every place, so they
// do not hold up short ones.
type readers struct{ all, searches, listings semaphore }

func newReaders() readers {
	return readers{make(semaphore, maxReaders), make(semaphore, maxSearches), make(semaphore, maxListings)}
}

// once runs a read that calls the store once.
func (r readers) once(ctx context.Context, read func(context.Context) error) error {
	if err := r.all.acquire(ctx); err != nil {
		return err
	}
	defer r.all.release()
	return read(ctx)
}

// search runs a read that may take several scans.
func (r readers) search(ctx context.Context, read func(context.Context) error) error {
	if err := r.searches.acquire(ctx); err != nil {
		return err
	}
	defer r.searches.release()
	return r.once(ctx, read)
}

// listing runs a search with a prefix.
func (r readers) listing(ctx context.Context, read func(context.Context) error) error {
	if err := r.listings.acquire(ctx); err != nil {
		return err
	}
	defer r.listings.release()
	return r.search(ctx, read)
}

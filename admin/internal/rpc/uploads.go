package rpc

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kvmap/kvmap/internal/cli/adminwire"
	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/errs"
)

// maxImports is how many may be uploading or running.
const maxImports = 4

// uploads holds the input of imports, from its first part until the import ends. The zero value is ready to use.
type uploads struct {
	mu   sync.Mutex
	byID map[string]*upload
}

type upload struct {
	*dump.Upload
	deadline time.Time
	expiry   *time.Timer
	// interrupt is nil until the import begins.
	interrupt context.CancelFunc
}

// add appends a part.
func (us *uploads) add(part adminwire.UploadRequest) error {
	us.mu.Lock()
	defer us.mu.Unlock()
	if part.Offset == 0 && us.byID[part.ID] == nil {
		if err := us.create(part.ID); err != nil {
			return err
		}
	}
	u := us.byID[part.ID]
	switch {
	case u == nil || u.interrupt != nil || u.Size() != part.Offset:
		return adminwire.ErrNoUpload
	case part.Offset+int64(len(part.Data)) > adminwire.MaxUpload:
		return errs.New(errs.ErrTooLarge, "the records take over %d GiB, which is the limit for an import through a program: "+
			"split the input, or give the store's own URL", adminwire.MaxUpload>>30)
	}
	u.expiry.Reset(min(adminwire.UploadIdle, time.Until(u.deadline)))
	if _, err := u.Write(part.Data); err != nil {
		return fmt.Errorf("the program cannot keep the upload: %w", err)
	}
	return nil
}

func (us *uploads) create(id string) error {
	if len(us.byID) >= maxImports {
		return errs.New(errs.ErrUnavailable, "%d imports are under way, which is the limit: try again", maxImports)
	}
	content, err := dump.NewUpload()
	if err != nil {
		return fmt.Errorf("the program cannot keep the upload: %w", err)
	}
	if us.byID == nil {
		us.byID = map[string]*upload{}
	}
	u := &upload{Upload: content, deadline: time.Now().Add(adminwire.UploadTime)}
	u.expiry = time.AfterFunc(adminwire.UploadIdle, func() {
		us.mu.Lock()
		defer us.mu.Unlock()
		if us.byID[id] == u && u.interrupt == nil {
			us.remove(id)
		}
	})
	us.byID[id] = u
	return nil
}

// remove needs the lock.
func (us *uploads) remove(id string) {
	us.byID[id].expiry.Stop()
	us.byID[id].Close()
	delete(us.byID, id)
}

// begin gives an upload to its import, which must call end.
func (us *uploads) begin(id string, interrupt context.CancelFunc) (*dump.Upload, error) {
	us.mu.Lock()
	defer us.mu.Unlock()
	u := us.byID[id]
	if u == nil || u.interrupt != nil {
		return nil, adminwire.ErrNoUpload
	}
	u.interrupt = interrupt
	return u.Upload, nil
}

func (us *uploads) end(id string) {
	us.mu.Lock()
	defer us.mu.Unlock()
	us.remove(id)
}

// stop interrupts the import of an upload, or drops one whose import has not begun.
func (us *uploads) stop(id string) {
	us.mu.Lock()
	defer us.mu.Unlock()
	switch u := us.byID[id]; {
	case u == nil:
	case u.interrupt != nil:
		u.interrupt()
	default:
		us.remove(id)
	}
}

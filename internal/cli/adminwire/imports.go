package adminwire

import (
	"time"

	"github.com/kvmap/kvmap/internal/cli/dump"
	"github.com/kvmap/kvmap/internal/errs"
)

// The limits of an import's upload.
const (
	// UploadPart is the most bytes that a command sends in one request.
	UploadPart = 1 << 20
	// MaxUpload is the most bytes in all.
	MaxUpload int64 = 4 << 30
	// UploadIdle is how long the program waits for the next part, and UploadTime for the last.
	UploadIdle = time.Minute
	UploadTime = time.Hour
)

// ErrNoUpload is the error for an ID that the program does not know.
var ErrNoUpload = errs.New(errs.ErrUnavailable, "the program does not have the upload: it drops one that stalls for %v or takes over %v, "+
	"and only the process that got the first part takes the rest", UploadIdle, UploadTime)

// The calls of an import. The command sends what [dump.Pack] writes by Upload, and then calls Import.
var (
	Upload = Call[UploadRequest, Nothing]{Name: "upload", Writes: true, Timeout: shortCall}
	// Import is taken back if its client goes away.
	Import = Call[ImportRequest, ImportNews]{Name: "import", Writes: true}
	// StopImport drops the upload with an ID, or interrupts its import, whose answer then says what is left.
	StopImport = Call[string, Nothing]{Name: "stopimport", Writes: true, Timeout: shortCall}
	// Abandon takes the name of an entity, or "".
	Abandon = Call[string, dump.Abandoned]{Name: "abandon", Writes: true, Timeout: shortCall}
)

// UploadRequest appends to an upload. The offset 0 begins one, under an ID that the command has chosen.
type UploadRequest struct {
	ID     string
	Offset int64
	Data   []byte
}

// ImportRequest imports a complete upload. The other fields are those of [dump.Options].
type ImportRequest struct {
	ID               string
	Source           string
	Replace, SkipBad bool
}

// ImportNews is a record that was skipped, the result, or else the progress of a stage.
type ImportNews struct {
	Skipped *Failure
	Result  *dump.Result
	Stage   string
	Records int
}

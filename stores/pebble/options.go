package pebble

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/pebble/internal/pebblefs"
)

// Pebble records the comparer's name and refuses a directory with another, so the
// name carries the version of the layout that docs/format-stores.md specifies.
const (
	formatFamily = "kvmap."
	formatName   = formatFamily + "1"
)

// memTables is how many may be waiting to be flushed before commits wait too.
const memTables = 3

// The sizes of the cache. Memtables count against it, and so a small one has smaller memtables.
const (
	defaultCache = 192 << 20
	minCache     = 8 << 20
	maxCache     = 1 << 40
	cacheRange   = "from 8 MiB to 1 TiB"
)

func options(fs *pebblefs.FS, cfg Config, reports *stores.Background) *pebble.Options {
	cacheSize := cmp.Or(cfg.CacheSize, defaultCache)
	comparer := *pebble.DefaultComparer
	comparer.Name = formatName
	o := &pebble.Options{
		FS:                 fs,
		ReadOnly:           cfg.ReadOnly,
		Comparer:           &comparer,
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             silentLogger{},
		EventListener:      listener(fs, reports),

		CacheSize:                   cacheSize,
		MemTableSize:                uint64(min(16<<20, cacheSize/8)),
		MemTableStopWritesThreshold: memTables,
		L0CompactionThreshold:       4,
		// A commit must not wait for compactions, which a damaged table stops for good.
		L0StopWritesThreshold: 1000,
		FlushDelayDeleteRange: 10 * time.Second, // gives back a dropped space's disk
	}
	o.Experimental.EnableColumnarBlocks = func() bool { return false } // rows are quicker to write
	o.TargetFileSizes[0] = 8 << 20
	for i := range o.Levels {
		o.Levels[i].BlockSize = 8 << 10
		o.Levels[i].IndexBlockSize = 256 << 10            // one level of index, for all but huge tables
		o.Levels[i].FilterPolicy = bloom.FilterPolicy(10) // for Absent checks
		o.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	return o
}

// listener replaces Pebble's answer to damage, which is to end the process. A
// read that meets damage returns it, and a compaction that does stops all writes.
func listener(fs *pebblefs.FS, reports *stores.Background) *pebble.EventListener {
	return &pebble.EventListener{
		DataCorruption: func(pebble.DataCorruptionInfo) { time.Sleep(pebblefs.RetryPause) },
		BackgroundError: func(err error) {
			if pebble.IsCorruptionError(err) {
				fs.Fail(explain(err))
			}
			reportCompaction(reports, "Pebble could not flush or compact", err)
		},
	}
}

// reportCompaction passes on the error of a compaction, unless it is nil or only a cancellation.
func reportCompaction(reports *stores.Background, message string, err error) {
	if pebble.IsCorruptionError(err) {
		err = stores.ErrCorrupt // Pebble's text may show keys
	}
	if !errors.Is(err, pebble.ErrCancelledCompaction) {
		reports.Fail("compact", message, err)
	}
}

// silentLogger keeps Pebble out of the application's log.
type silentLogger struct{}

func (silentLogger) Infof(string, ...any)  {}
func (silentLogger) Errorf(string, ...any) {}

// Fatalf must not return. Errors from the disk never reach it, which leaves bugs in Pebble.
func (silentLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

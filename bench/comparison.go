package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"slices"
	"time"
)

// comparison measures several contenders side by side, and fills one section of the report.
type comparison struct {
	*run
	section   *section
	root      string // the temporary folder that has a folder for each instance
	instances []*instance
}

// instance is a contender that has been opened in a folder.
type instance struct {
	contender
	*database // nil while it is closed
	dir       string
}

// newComparison opens those of the contenders that the flags choose.
func (r *run) newComparison(title string, contenders []contender) (*comparison, error) {
	root, err := os.MkdirTemp(r.dir, "kvmap-bench")
	if err != nil {
		return nil, err
	}
	c := &comparison{run: r, section: &section{title: title}, root: root}
	r.sections = append(r.sections, c.section)
	for i, contender := range contenders {
		if !r.contenders.MatchString(contender.name) {
			continue
		}
		inst := &instance{contender: contender, dir: filepath.Join(root, fmt.Sprint(i))}
		if err := inst.create(); err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", inst.name, err), c.close())
		}
		c.instances = append(c.instances, inst)
		c.section.columns = append(c.section.columns, inst.name)
	}
	return c, nil
}

func (inst *instance) create() error {
	if err := os.Mkdir(inst.dir, 0o700); err != nil {
		return err
	}
	return inst.openDatabase()
}

func (inst *instance) openDatabase() error {
	d, err := inst.open(inst.dir)
	if err != nil {
		return err
	}
	inst.database = d
	return nil
}

func (inst *instance) closeDatabase() error {
	err := inst.Close()
	inst.database = nil
	return err
}

// close closes the instances and removes their files.
func (c *comparison) close() (err error) {
	for _, inst := range c.instances {
		if inst.database != nil {
			err = errors.Join(err, inst.closeDatabase())
		}
	}
	return errors.Join(err, os.RemoveAll(c.root))
}

// time measures an operation on each instance, unless the flags leave it out. One
// call of a trial counts as units operations.
func (c *comparison) time(op operation, units int, newTrial func(*instance) trial) error {
	if !c.only.MatchString(op.name) {
		return nil
	}
	c.progress(c.section.title, op.name)
	trials := make([]*trial, len(c.instances))
	for i, inst := range c.instances {
		// A test skips this, since Badger's sparse files take long to read even when empty.
		if c.shrink == 1 {
			if err := warmPageCache(inst.dir); err != nil {
				return err
			}
		}
		trials[i] = new(newTrial(inst))
		trials[i].name = inst.name
	}
	s := c.schedule
	if op.writes {
		s.slice *= 3
		s.mean = true
	}
	runtime.GC()
	var cells map[string]cell
	err := labelled(op, func() (err error) {
		cells, err = measureTrials(trials, s, units)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", op.name, err)
	}
	c.section.rows = append(c.section.rows, row{op, cells})
	return nil
}

// timeRead is time for an operation that needs no preparation.
func (c *comparison) timeRead(op operation, call func(inst *instance, i int) error) error {
	return c.time(op, 1, func(inst *instance) trial {
		return trial{run: func(i int) error { return call(inst, i) }}
	})
}

// warmPageCache reads every file in a folder. Some systems drop pages that are
// idle, as an instance's are while the others work.
func warmPageCache(dir string) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return ignoreNotExist(err) // some instances have no folder
		}
		if !d.Type().IsRegular() {
			return nil
		}
		return ignoreNotExist(readFile(path)) // a compaction may have removed it
	})
}

func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func readFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}

// labelled marks work in a CPU profile with its operation.
func labelled(op operation, work func() error) error {
	pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("op", op.name)))
	defer pprof.SetGoroutineLabels(ctx)
	return work()
}

// load inserts records in batches, one instance at a time. The time runs until
// the instance has closed, which ends its work in the background. It is then
// opened again, so that it does not read from what the load left in memory.
func load[T, K any](c *comparison, op operation, records []*T, batch int, pick func(*database) table[T, K]) error {
	cells := map[string]cell{}
	for _, inst := range c.instances {
		c.progress(c.section.title, op.name+": "+inst.name)
		runtime.GC()
		var spent cost
		err := labelled(op, func() error {
			return spent.add(func() error {
				batches := slices.Collect(slices.Chunk(records, batch))
				err := each(batches, pick(inst.database).insert)
				return errors.Join(err, inst.closeDatabase())
			})
		})
		if err != nil {
			return fmt.Errorf("%s: %s: %w", op.name, inst.name, err)
		}
		if err := inst.openDatabase(); err != nil {
			return fmt.Errorf("%s: %s: %w", op.name, inst.name, err)
		}
		cells[inst.name] = cell{
			time:   spent.time / time.Duration(len(records)),
			allocs: float64(spent.allocs) / float64(len(records)),
		}
	}
	c.section.rows = append(c.section.rows, row{op, cells})
	return nil
}

func (c *comparison) measureSizes() error {
	c.progress(c.section.title, opSize.name)
	cells := map[string]cell{}
	for _, inst := range c.instances {
		size, err := inst.compactedSize()
		if err != nil {
			return fmt.Errorf("compacting %s: %w", inst.name, err)
		}
		cells[inst.name] = cell{bytes: size}
	}
	c.section.rows = append(c.section.rows, row{opSize, cells})
	return nil
}

// compactedSize closes the instance to compact it, and opens it again.
func (inst *instance) compactedSize() (int64, error) {
	if err := inst.closeDatabase(); err != nil {
		return 0, err
	}
	size, err := inst.compacted(inst.dir)
	if err != nil {
		return 0, err
	}
	if err := inst.openDatabase(); err != nil {
		return 0, err
	}
	return size, nil
}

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

// arena is the contenders of one section of the report, each in its own folder.
type arena struct {
	*run
	section  *section
	root     string
	entrants []*entrant
}

type entrant struct {
	contender
	*database
	dir string
}

func (r *run) newArena(title string, contenders []contender) (a *arena, err error) {
	a = &arena{run: r, section: &section{title: title}}
	if a.root, err = os.MkdirTemp(r.dir, "kvmap-bench"); err != nil {
		return nil, err
	}
	r.sections = append(r.sections, a.section)
	for i, c := range contenders {
		if !r.contenders.MatchString(c.name) {
			continue
		}
		e := &entrant{contender: c, dir: filepath.Join(a.root, fmt.Sprint(i))}
		err = os.Mkdir(e.dir, 0o700)
		if err == nil {
			e.database, err = c.open(e.dir)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%s: %w", c.name, err), a.close())
		}
		a.entrants = append(a.entrants, e)
		a.section.columns = append(a.section.columns, c.name)
	}
	return a, nil
}

func (a *arena) close() (err error) {
	for _, e := range a.entrants {
		if e.database != nil {
			err = errors.Join(err, e.Close())
		}
	}
	return errors.Join(err, os.RemoveAll(a.root))
}

// time races the entrants at an operation, unless the flags leave it out.
func (a *arena) time(op operation, units int, enter func(*entrant) trial) error {
	if !a.only.MatchString(op.name) {
		return nil
	}
	a.progress(a.section.title, op.name)
	trials := make([]*trial, len(a.entrants))
	for i, e := range a.entrants {
		if err := readFiles(e.dir); err != nil {
			return err
		}
		trials[i] = new(enter(e))
		trials[i].name = e.name
	}
	p := a.pace
	if op.writes {
		p.slice = 3 * p.slice
		p.mean = true
	}
	runtime.GC()
	var cells map[string]cell
	err := labelled(op, func() (err error) {
		cells, err = race(trials, p, units)
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", op.name, err)
	}
	a.section.rows = append(a.section.rows, row{op, cells})
	return nil
}

// readFiles brings a folder into the page cache. Some systems drop pages that
// are idle, as an entrant's are while the others work.
func readFiles(dir string) error {
	return filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			err = readFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) { // an entrant without a folder, or a file that a compaction has removed
			return nil
		}
		return err
	})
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

// read is time for an operation that needs no preparation.
func (a *arena) read(op operation, call func(e *entrant, i int) error) error {
	return a.time(op, 1, func(e *entrant) trial { return trial{run: func(i int) error { return call(e, i) }} })
}

// load inserts records in batches, one entrant at a time. The time runs until
// the entrant has closed, which ends its work in the background. It is then
// opened again, so that it does not read from what the load left in memory.
func load[T, K any](a *arena, op operation, records []*T, batch int, pick func(*database) table[T, K]) error {
	cells := map[string]cell{}
	for _, e := range a.entrants {
		a.progress(a.section.title, op.name+": "+e.name)
		runtime.GC()
		var spent cost
		err := labelled(op, func() error {
			return spent.add(func() error {
				return errors.Join(each(slices.Collect(slices.Chunk(records, batch)), pick(e.database).insert), e.Close())
			})
		})
		e.database = nil
		if err == nil {
			err = e.reopen()
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", op.name, e.name, err)
		}
		cells[e.name] = cell{time: spent.time / time.Duration(len(records)), allocs: float64(spent.allocs) / float64(len(records))}
	}
	a.section.rows = append(a.section.rows, row{op, cells})
	return nil
}

func (e *entrant) reopen() error {
	d, err := e.open(e.dir)
	if err == nil {
		e.database = d
	}
	return err
}

// measureSizes closes each entrant to compact it.
func (a *arena) measureSizes() error {
	a.progress(a.section.title, opSize.name)
	cells := map[string]cell{}
	for _, e := range a.entrants {
		closing := e.Close()
		e.database = nil
		size, err := e.compacted(e.dir)
		if err := errors.Join(closing, err, e.reopen()); err != nil {
			return fmt.Errorf("compacting %s: %w", e.name, err)
		}
		cells[e.name] = cell{bytes: size}
	}
	a.section.rows = append(a.section.rows, row{opSize, cells})
	return nil
}

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// comparison measures several contenders side by side, and fills sections of the report.
type comparison struct {
	*run
	section   *section // that gets the rows
	root      string   // the temporary folder that has a folder for each instance
	instances []*instance
	// skipScans leaves out the peers that answer an operation by reading everything.
	skipScans bool
}

// newComparison has a closed instance for each of the contenders that the flags choose.
func (r *run) newComparison(title string, contenders []contender) (*comparison, error) {
	root, err := os.MkdirTemp(r.dir, "kvmap-bench")
	if err != nil {
		return nil, err
	}
	c := &comparison{run: r, root: root}
	for i, contender := range contenders {
		if !r.contenders.MatchString(contender.name) {
			continue
		}
		inst := &instance{contender: contender, dir: filepath.Join(root, fmt.Sprint(i)), changed: map[int64]*User{}}
		if err := inst.empty(); err != nil {
			return nil, errors.Join(err, c.close())
		}
		c.instances = append(c.instances, inst)
	}
	c.section = c.newSection(title)
	return c, nil
}

func (c *comparison) newSection(title string) *section {
	s := &section{title: title}
	for _, inst := range c.instances {
		s.columns = append(s.columns, inst.name)
	}
	c.sections = append(c.sections, s)
	return s
}

// loaded returns the instances that have the data.
func (c *comparison) loaded() []*instance {
	return slices.DeleteFunc(slices.Clone(c.instances), func(inst *instance) bool { return inst.unloaded })
}

// eachLoaded calls do with each of them, until it fails.
func (c *comparison) eachLoaded(do func(*instance) error) error {
	for _, inst := range c.loaded() {
		if err := do(inst); err != nil {
			return fmt.Errorf("%s: %w", inst.name, err)
		}
	}
	return nil
}

func (c *comparison) openAll() error { return c.eachLoaded((*instance).openDatabase) }

func (c *comparison) closeAll() (err error) {
	for _, inst := range c.instances {
		err = errors.Join(err, inst.closeDatabase())
	}
	return err
}

// close closes the instances and removes their files.
func (c *comparison) close() error { return errors.Join(c.closeAll(), os.RemoveAll(c.root)) }

// addRow has measure fill in a cell for each instance that takes part in an operation,
// unless the flags leave the operation out.
func (c *comparison) addRow(op operation, measure func([]*instance, map[string]cell) error) error {
	if !c.chosen(op) {
		return nil
	}
	c.progress(c.section.title, op.name)
	cells := map[string]cell{}
	var entered []*instance
	for _, inst := range c.instances {
		switch {
		case inst.unloaded:
			cells[inst.name] = cell{leftOut: slowLoad}
		case c.skipScans && slices.Contains(inst.scansFor, op.name):
			cells[inst.name] = cell{leftOut: fullScan}
		default:
			entered = append(entered, inst)
		}
	}
	if err := c.profiled(func() error { return measure(entered, cells) }); err != nil {
		return fmt.Errorf("%s: %w", op.name, err)
	}
	c.section.rows = append(c.section.rows, row{op, cells})
	return nil
}

// measureSizes compacts a copy of each closed instance, so that the other rows are the same without it.
func (c *comparison) measureSizes() error {
	return c.addRow(opSize, func(instances []*instance, cells map[string]cell) error {
		for _, inst := range instances {
			size, err := inst.compactedSize()
			if err != nil {
				return fmt.Errorf("%s: %w", inst.name, err)
			}
			cells[inst.name] = cell{bytes: size}
		}
		return nil
	})
}

func (inst *instance) compactedSize() (size int64, err error) {
	scratch := inst.dir + "-copy"
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	if err := os.CopyFS(scratch, os.DirFS(inst.dir)); err != nil {
		return 0, err
	}
	return inst.compacted(scratch)
}

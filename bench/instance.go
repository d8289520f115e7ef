package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// instance is a contender with a folder.
type instance struct {
	contender
	*database // nil while it is closed
	dir       string
	// changed is the users that it has written since its load.
	changed map[int64]*User
	// unloaded is set if its load was stopped, which leaves it out of every later row.
	unloaded bool
}

func (inst *instance) isPeer() bool { return slices.Contains(allPeers, inst.name) }

// current returns a loaded user as the instance now has it.
func (inst *instance) current(loaded *User) *User {
	if u := inst.changed[loaded.ID]; u != nil {
		return u
	}
	return loaded
}

// empty gives a closed instance a folder with nothing in it.
func (inst *instance) empty() error {
	if err := os.RemoveAll(inst.dir); err != nil {
		return err
	}
	return os.Mkdir(inst.dir, 0o700)
}

func (inst *instance) openDatabase() error {
	if err := warmPageCache(inst.dir); err != nil {
		return err
	}
	d, err := inst.open(inst.dir)
	if err != nil {
		return err
	}
	inst.database = d
	return nil
}

// closeDatabase does nothing if the instance is closed.
func (inst *instance) closeDatabase() error {
	if inst.database == nil {
		return nil
	}
	err := inst.Close()
	inst.database = nil
	return err
}

// finish closes the instance, and does the work that it would leave for its next start.
func (inst *instance) finish() error {
	if err := inst.closeDatabase(); err != nil {
		return err
	}
	if inst.flush == nil {
		return nil
	}
	return inst.flush(inst.dir)
}

// whileOpen opens a closed instance for work, which may close it.
func (inst *instance) whileOpen(work func() error) error {
	if err := inst.openDatabase(); err != nil {
		return err
	}
	return errors.Join(work(), inst.closeDatabase())
}

// fileSizes returns the size of each file under a path. The path may be missing, and a
// compaction may remove files meanwhile.
func fileSizes(path string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return ignoreNotExist(err)
		}
		info, err := entry.Info()
		if err != nil {
			return ignoreNotExist(err)
		}
		sizes[path] = info.Size()
		return nil
	})
	return sizes, err
}

// diskSize returns the bytes in a file, or in the files of a folder.
func diskSize(path string) (sum int64, err error) {
	sizes, err := fileSizes(path)
	for _, size := range sizes {
		sum += size
	}
	return sum, err
}

// warmPageCache reads the files in a folder. Some systems drop pages that are
// idle, as an instance's are while the others work.
func warmPageCache(dir string) error {
	sizes, err := fileSizes(dir)
	if err != nil {
		return err
	}
	for path := range sizes {
		// Badger's logs are gigabytes of holes, and no read goes to them.
		if ext := filepath.Ext(path); ext == ".vlog" || ext == ".mem" {
			continue
		}
		if err := ignoreNotExist(readFile(path)); err != nil {
			return err
		}
	}
	return nil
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

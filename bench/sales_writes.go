package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/kvmap/kvmap/mapper"
)

// timeSalesWrites times the writes whose cost can grow faster than their size, which is in
// proportion to the n sales.
func (c *comparison) timeSalesWrites(n int) error {
	members := n / 50
	err := c.timeInTurn(fmt.Sprintf("link and unlink %d members of one list", members), func(inst *instance) (func(int) error, error) {
		return func(int) error {
			left, err := inst.sales.unlink(members)
			return expect(uint64(left), 0, err)
		}, nil
	})
	if err != nil {
		return err
	}
	entities := n / 1000
	err = c.timeInTurn(fmt.Sprintf("register %d entities in a new store", entities), func(inst *instance) (func(int) error, error) {
		return func(int) error {
			dir, err := os.MkdirTemp(c.root, "entities")
			if err != nil {
				return err
			}
			return errors.Join(inst.sales.declare(dir, entities), os.RemoveAll(dir))
		}, nil
	})
	if err != nil {
		return err
	}
	done := n / 4
	return c.timeInTurn(fmt.Sprintf("add a task and take the first, after %d", done), func(inst *instance) (func(int) error, error) {
		return usedQueue(inst.sales, done)
	})
}

// timeInTurn times a write on one instance after another. prepare returns the call to repeat.
func (c *comparison) timeInTurn(name string, prepare func(*instance) (func(i int) error, error)) error {
	return c.addRow(againstGorm(kindWrite, name, 1), func(instances []*instance, cells map[string]cell) error {
		for _, inst := range instances {
			call, err := prepare(inst)
			if err != nil {
				return fmt.Errorf("%s: %w", inst.name, err)
			}
			t := &trial{inst: inst, run: call}
			spent, err := t.runFor(c.schedule.slice * time.Duration(c.schedule.rounds))
			if err != nil {
				return fmt.Errorf("%s: %w", inst.name, err)
			}
			cells[inst.name] = spent.cell(1)
		}
		return nil
	})
}

// usedQueue adds tasks and deletes the first done of them. Its call adds one more, and takes the first.
func usedQueue(store salesStore, done int) (func(i int) error, error) {
	const waiting = 1000
	newTask := func(id int64) *Task { return &Task{ID: id, Body: "send the receipt"} }
	if err := store.addTasks(generate(done+waiting, newTask)); err != nil {
		return nil, err
	}
	if err := each(slices.Collect(slices.Chunk(keysUpTo(done), 500)), store.deleteTasks); err != nil {
		return nil, err
	}
	return func(i int) error {
		if err := store.addTasks([]*Task{newTask(int64(done + waiting + i + 1))}); err != nil {
			return err
		}
		first, err := store.firstTask()
		if err != nil {
			return err
		}
		return expect(uint64(first.ID), uint64(done+i+1), store.deleteTasks([]int64{first.ID}))
	}, nil
}

func keysUpTo(n int) []int64 {
	keys := make([]int64, n)
	for i := range keys {
		keys[i] = int64(i + 1)
	}
	return keys
}

func newMember(id int64) *Member { return &Member{ID: id, Name: "member"} }

// unlink makes three commits, as GORM's does.
func (k *kvmapSales) unlink(n int) (int, error) {
	keys := keysUpTo(n)
	err := errors.Join(
		k.members.Insert(ctx, generate(n, newMember)...),
		k.clubs.Put(ctx, &Club{ID: 1, MemberIDs: keys}),
		k.members.Delete(ctx, keys...))
	if err != nil {
		return 0, err
	}
	club, err := k.clubs.Get(ctx, 1)
	if err != nil {
		return 0, err
	}
	return len(club.MemberIDs), nil
}

func (g gormSales) unlink(n int) (int, error) {
	links := generate(n, func(id int64) *Membership { return &Membership{ClubID: 1, MemberID: id} })
	var left int64
	err := errors.Join(
		g.db.Transaction(func(tx *gorm.DB) error { return tx.Create(generate(n, newMember)).Error }),
		g.db.Transaction(func(tx *gorm.DB) error { return errors.Join(tx.Save(&Club{ID: 1}).Error, tx.Create(links).Error) }),
		g.db.Delete(&Member{}, keysUpTo(n)).Error,
		g.db.Model(&Membership{}).Where("club_id = 1").Count(&left).Error)
	return int(left), err
}

// declared has no entity tag, so that it can be registered under many names.
type declared struct {
	ID   int64 `kv:"key" gorm:"primaryKey"`
	Name string
}

func (k *kvmapSales) declare(dir string, n int) error {
	db, err := mapper.Open(ctx, k.scheme+":"+storePath(dir))
	if err != nil {
		return err
	}
	err = each(keysUpTo(n), func(i int64) error {
		_, err := mapper.Register[declared, int64](ctx, db, mapper.Tag("_", fmt.Sprint("entity=e", i)))
		return err
	})
	return errors.Join(err, db.Close())
}

func (g gormSales) declare(dir string, n int) error {
	db, err := connectGorm(sqliteDialect(dir))
	if err != nil {
		return err
	}
	pool, err := db.DB()
	if err != nil {
		return err
	}
	err = each(keysUpTo(n), func(i int64) error { return db.Table(fmt.Sprint("e", i)).AutoMigrate(&declared{}) })
	return errors.Join(err, pool.Close())
}

func (k *kvmapSales) addTasks(tasks []*Task) error   { return k.tasks.Insert(ctx, tasks...) }
func (k *kvmapSales) deleteTasks(keys []int64) error { return k.tasks.Delete(ctx, keys...) }
func (k *kvmapSales) firstTask() (*Task, error)      { return k.tasks.Where().First(ctx) }

func (t *Task) key() int64     { return t.ID }
func (t *Task) digest() uint64 { return mix(int(t.ID), len(t.Body)) }

func (g gormSales) addTasks(tasks []*Task) error {
	return gormTable[Task, int64, *Task](g).insert(tasks)
}

func (g gormSales) deleteTasks(keys []int64) error { return g.db.Delete(&Task{}, keys).Error }

func (g gormSales) firstTask() (*Task, error) {
	first := new(Task)
	return first, g.db.First(first).Error
}

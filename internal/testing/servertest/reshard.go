package servertest

import (
	"context"
	"net"
	"strconv"
)

// Move is the migration of a slot from one primary to another, in the steps that
// redis-cli takes.
type Move struct {
	Slot     int
	From, To *Node
}

// Begin marks the slot as moving.
func (m Move) Begin() error {
	if err := m.set(m.To, "IMPORTING", m.From); err != nil {
		return err
	}
	return m.set(m.From, "MIGRATING", m.To)
}

// Keys moves up to n of the slot's keys, and returns how many it found.
func (m Move) Keys(n int) (int, error) {
	client := m.From.Client
	names, err := client.Do(context.Background(), client.B().ClusterGetkeysinslot().Slot(int64(m.Slot)).Count(int64(n)).Build()).AsStrSlice()
	if err != nil || len(names) == 0 {
		return 0, err
	}
	host, port, _ := net.SplitHostPort(m.To.Addr)
	timeout := strconv.FormatInt(patience.Milliseconds(), 10)
	_, err = m.From.Do(append([]string{"MIGRATE", host, port, "", "0", timeout, "AUTH", Password, "KEYS"}, names...)...)
	return len(names), err
}

// Finish moves the keys that are left, and hands the slot over.
func (m Move) Finish() (err error) {
	for found := 1; found > 0; {
		if found, err = m.Keys(100); err != nil {
			return err
		}
	}
	if err := m.set(m.To, "NODE", m.To); err != nil {
		return err
	}
	return m.set(m.From, "NODE", m.To)
}

func (m Move) set(on *Node, state string, other *Node) error {
	_, err := on.Do("CLUSTER", "SETSLOT", strconv.Itoa(m.Slot), state, other.ID)
	return err
}

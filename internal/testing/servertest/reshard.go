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
	if err := m.setSlot(m.To, "IMPORTING", m.From); err != nil {
		return err
	}
	return m.setSlot(m.From, "MIGRATING", m.To)
}

// Keys moves up to n of the slot's keys, and returns how many it found.
func (m Move) Keys(n int) (int, error) {
	client := m.From.Client
	listKeys := client.B().ClusterGetkeysinslot().Slot(int64(m.Slot)).Count(int64(n)).Build()
	names, err := client.Do(context.Background(), listKeys).AsStrSlice()
	if err != nil {
		return 0, err
	}
	if len(names) == 0 {
		return 0, nil
	}
	host, port, _ := net.SplitHostPort(m.To.Addr)
	timeout := strconv.FormatInt(waitLimit.Milliseconds(), 10)
	_, err = m.From.Do(append([]string{"MIGRATE", host, port, "", "0", timeout, "AUTH", Password, "KEYS"}, names...)...)
	return len(names), err
}

// Finish moves the keys that are left, and hands the slot over.
func (m Move) Finish() error {
	for {
		found, err := m.Keys(100)
		if err != nil {
			return err
		}
		if found == 0 {
			break
		}
	}
	if err := m.setSlot(m.To, "NODE", m.To); err != nil {
		return err
	}
	return m.setSlot(m.From, "NODE", m.To)
}

func (m Move) setSlot(on *Node, state string, other *Node) error {
	_, err := on.Do("CLUSTER", "SETSLOT", strconv.Itoa(m.Slot), state, other.ID)
	return err
}

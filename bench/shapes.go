package main

import (
	"fmt"
	"reflect"
)

// Tiny is a record of three numbers.
type Tiny struct {
	_    struct{} `kv:"entity=tiny"`
	ID   string   `kv:"key" gorm:"primaryKey"`
	A, B int64
	C    float64
}

// Wide is a record of 60 fields.
type Wide struct {
	_  struct{} `kv:"entity=wide"`
	ID string   `kv:"key" gorm:"primaryKey"`

	S1, S2, S3, S4, S5, S6, S7, S8, S9, S10, S11, S12, S13, S14, S15, S16, S17, S18, S19, S20 string
	N1, N2, N3, N4, N5, N6, N7, N8, N9, N10, N11, N12, N13, N14, N15, N16, N17, N18, N19, N20 int64
	F1, F2, F3, F4, F5, F6, F7, F8, F9, F10                                                   float64
	B1, B2, B3, B4, B5, B6, B7, B8, B9                                                        bool
}

// Large is a nested record of about 64 KiB.
type Large struct {
	_        struct{}  `kv:"entity=large"`
	ID       string    `kv:"key" gorm:"primaryKey"`
	Sections []Section `gorm:"serializer:json"`
}

// Section is a part of a Large.
type Section struct {
	Title string
	Items []Item
}

// Item is a part of a Section.
type Item struct {
	SKU, Note string
	Quantity  int
	Price     float64
	Sizes     []int32
}

func (t *Tiny) key() string  { return t.ID }
func (w *Wide) key() string  { return w.ID }
func (l *Large) key() string { return l.ID }

func (t *Tiny) digest() uint64 { return mix(len(t.ID), int(t.A), int(t.B), int(t.C)) }
func (w *Wide) digest() uint64 { return mix(len(w.ID), len(w.S1), len(w.S20), int(w.N20), int(w.F10)) }

func (l *Large) digest() uint64 {
	last := l.Sections[len(l.Sections)-1]
	return mix(len(l.ID), len(l.Sections), len(last.Items), last.Items[len(last.Items)-1].Quantity)
}

// name returns a key that does not follow the order of the ids.
func (g generator) name(id int64) string { return fmt.Sprintf("%08x-%d", g.Uint32(), id) }

func (g generator) tiny(id int64) *Tiny {
	return &Tiny{ID: g.name(id), A: g.Int64N(1000), B: g.Int64(), C: 1000 * g.Float64()}
}

func (g generator) wide(id int64) *Wide {
	w := new(Wide)
	for _, field := range reflect.ValueOf(w).Elem().Fields() {
		switch field.Kind() {
		case reflect.String:
			field.SetString(g.text(4 + g.IntN(24)))
		case reflect.Int64:
			field.SetInt(g.Int64N(1 << g.IntN(40)))
		case reflect.Float64:
			field.SetFloat(1000 * g.Float64())
		case reflect.Bool:
			field.SetBool(g.IntN(2) == 0)
		}
	}
	w.ID = g.name(id)
	return w
}

func (g generator) large(id int64) *Large {
	l := &Large{ID: g.name(id), Sections: make([]Section, 20)}
	for i := range l.Sections {
		l.Sections[i].Title = g.text(30)
		for range 25 {
			l.Sections[i].Items = append(l.Sections[i].Items, Item{
				SKU:      g.name(id),
				Note:     g.text(60),
				Quantity: g.IntN(1000),
				Price:    100 * g.Float64(),
				Sizes:    []int32{g.Int32N(100), g.Int32N(1000), g.Int32()},
			})
		}
	}
	return l
}

package damage

import (
	"bytes"
	"encoding/binary"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/bbolt"
)

// regions are the extents of a store's files that damage is aimed at, by what they hold.
type regions map[string][]extent

type extent struct {
	File     string
	From, To int
}

func (r regions) add(name, file string, from, to int) {
	if from < to {
		r[name] = append(r[name], extent{file, from, to})
	}
}

func anywhere(files map[string][]byte) regions {
	r := regions{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		r.add("anywhere", name, 0, len(files[name]))
	}
	return r
}

func boltRegions(t *testing.T, dir string, files map[string][]byte) regions {
	const file, header, element = "data", 16, 16
	const logBlock = 4096
	db, err := bbolt.Open(filepath.Join(dir, file), 0, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	must(t, err)
	defer db.Close()
	r := anywhere(files)
	log := files[file+"-kvmap-log"]
	for at := 0; at < len(log); at += logBlock {
		r.add("log", file+"-kvmap-log", at, at+len(bytes.TrimRight(log[at:at+logBlock], "\x00")))
	}
	size := db.Info().PageSize
	must(t, db.View(func(tx *bbolt.Tx) error {
		for id := 0; id*size < int(tx.Size()); id++ {
			p, err := tx.Page(id)
			must(t, err)
			if p.Type == "free" {
				continue
			}
			at := id * size
			table := at + header + p.Count*element
			end := at + len(bytes.TrimRight(files[file][at:][:(1+p.OverflowCount)*size], "\x00"))
			r.add("page header", file, at, at+header)
			switch {
			case id == int(tx.Cursor().Bucket().Root()):
				r.add("list of spaces", file, at+header, end)
			case p.Type == "leaf", p.Type == "branch":
				r.add(p.Type+" table", file, at+header, table)
				r.add(p.Type+" content", file, table, end)
			default:
				r.add(p.Type, file, at+header, end)
			}
			id += p.OverflowCount
		}
		return nil
	}))
	return r
}

func pebbleRegions(_ *testing.T, _ string, files map[string][]byte) regions {
	r := anywhere(files)
	for _, s := range r["anywhere"] {
		kind, _, _ := strings.Cut(strings.TrimLeft(s.File, "0123456789."), "-")
		r.add(kind, s.File, 0, s.To)
		if kind == "sst" || kind == "log" {
			r.add("end of "+kind, s.File, max(0, s.To-1024), s.To)
		}
	}
	return r
}

// sqliteRegions follows https://sqlite.org/fileformat.html.
func sqliteRegions(_ *testing.T, _ string, files map[string][]byte) regions {
	const file, fileHeader = "data", 100
	r := anywhere(files)
	content := files[file]
	number := func(at int) int { return int(binary.BigEndian.Uint16(content[at:])) }
	size := number(16)
	r.add("file header", file, 0, fileHeader)
	r.add("schema", file, number(fileHeader+5), size)
	r.add("log", file+"-wal", 0, len(files[file+"-wal"]))
	if trunk := number(34); trunk > 0 {
		at := (trunk - 1) * size
		r.add("freelist", file, at, at+8+4*number(at+6))
	}
	for at := size; at < len(content); at += size {
		kind := "leaf"
		header := 8
		switch content[at] {
		case 10, 13:
		case 2, 5:
			kind = "branch"
			header = 12
		default:
			r.add("overflow link", file, at, at+4)
			continue
		}
		r.add("page header", file, at, at+header)
		r.add(kind+" table", file, at+header, at+header+2*number(at+3))
		r.add(kind+" content", file, at+number(at+5), at+size)
	}
	return r
}

package hooksuite_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kvmap/kvmap/mapper"
)

type profile struct {
	_     struct{} `kv:"entity=profiles"`
	ID    int64    `kv:"key"`
	Name  string
	Email string
	City  string
	Age   int
	Tags  []string
}

// BenchmarkHook compares writes on bbolt with and without a hook that does nothing. An
// entity without an index is the worst case, since only the hook makes it read the old record.
func BenchmarkHook(b *testing.B) {
	for _, write := range []string{"insert", "replace"} {
		for _, size := range []int{1, 1000} {
			for _, indexed := range []bool{false, true} {
				for _, hooked := range []bool{false, true} {
					b.Run(fmt.Sprintf("%s/batch=%d/indexed=%t/hook=%t", write, size, indexed, hooked), func(b *testing.B) {
						benchmarkWrites(b, openProfiles(b, indexed, hooked), size, write == "replace")
					})
				}
			}
		}
	}
}

func openProfiles(b *testing.B, indexed, hooked bool) *mapper.Collection[profile, int64] {
	db, err := mapper.Open(b.Context(), "bolt:"+filepath.Join(b.TempDir(), "db"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = db.Close() })
	var opts []mapper.RegisterOption
	if indexed {
		opts = append(opts, mapper.Tag("Email", "unique"), mapper.Tag("Age", "index"))
	}
	profiles, err := mapper.Register[profile, int64](b.Context(), db, opts...)
	if err != nil {
		b.Fatal(err)
	}
	if hooked {
		profiles.OnWrite(func(context.Context, *profile, *profile) error { return nil })
	}
	return profiles
}

func benchmarkWrites(b *testing.B, profiles *mapper.Collection[profile, int64], size int, replace bool) {
	const stored = 20_000
	written := 0
	put := func(n int) {
		batch := make([]*profile, n)
		for i := range batch {
			id := written
			if replace {
				id %= stored
			}
			batch[i] = &profile{
				ID: int64(id + 1), Name: "Ada Lovelace", Email: fmt.Sprint(id, "@example.com"),
				City: "London", Age: written % 97, Tags: []string{"maths", "engines"},
			}
			written++
		}
		if err := profiles.Put(b.Context(), batch...); err != nil {
			b.Fatal(err)
		}
	}
	for written < stored {
		put(1000)
	}
	b.ReportAllocs()
	for b.Loop() {
		put(size)
	}
}

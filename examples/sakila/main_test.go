package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kvmap/kvmap/internal/testing/teststores"
	"github.com/kvmap/kvmap/mapper"
)

const folder = "../../../shared/data/sakila"

func TestMain(m *testing.M) { teststores.Main(m) }

// expected returns the output that the data set's own answers call for.
func expected(t *testing.T) string {
	data, err := os.ReadFile(filepath.Join(folder, "answers.json"))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the Sakila data set is not part of the repository, and is not in", folder)
	}
	var answers struct {
		Rows      map[string]int
		Questions []struct {
			Question string
			Answer   json.RawMessage
		}
	}
	if err := errors.Join(err, json.Unmarshal(data, &answers)); err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, n := range answers.Rows {
		rows += n
	}
	want := bytes.NewBufferString(fmt.Sprintf("Loaded %d rows into %d entities.\n", rows, len(answers.Rows)))
	for i, q := range answers.Questions {
		fmt.Fprintf(want, "\n%d. %s\n", i+1, q.Question)
		if err := json.Compact(want, q.Answer); err != nil {
			t.Fatal(err)
		}
		want.WriteString("\n")
	}
	return want.String()
}

func TestEveryStoreGivesTheKnownAnswers(t *testing.T) {
	want := expected(t)
	teststores.Each(t, func(t *testing.T, place *teststores.Place) {
		if place.URL == "" {
			t.Skip("the example opens its store by URL")
		}
		var out strings.Builder
		if err := run(t.Context(), &out, place.URL, folder); err != nil {
			t.Fatal(err)
		}
		if out.String() != want {
			t.Errorf("got:\n%s\nwant:\n%s", &out, want)
		}
		err := withShop(t.Context(), place.URL, func(s *shop) error {
			if problems, err := s.db.Verify(t.Context()); err != nil || len(problems) > 0 {
				t.Errorf("Verify: %v, %v", problems, err)
			}
			return s.films.Delete(t.Context(), 1)
		})
		if !errors.Is(err, mapper.ErrReferenced) {
			t.Errorf("deleting a film that stores have copies of: got %v, want ErrReferenced", err)
		}
	})
}

package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/catalog"
	"github.com/kvmap/kvmap/internal/cli/browse"
	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/cli/status"
	"github.com/kvmap/kvmap/internal/engine/core"
	"github.com/kvmap/kvmap/internal/engine/untyped"
	"github.com/kvmap/kvmap/internal/query"
	"github.com/kvmap/kvmap/stores"
)

// summary is what the entities command prints of an entity.
type summary struct {
	Name string `json:"name"`
	// Records is nil while a migration or a copy keeps readers out.
	Records    *int           `json:"records"`
	Codecs     []string       `json:"codecs"`
	Key        string         `json:"key"`
	Indexes    []string       `json:"indexes"`
	Changes    string         `json:"changes,omitempty"` // the tag
	Encrypted  bool           `json:"encrypted,omitempty"`
	Compressed bool           `json:"compressed,omitempty"`
	Fields     []browse.Field `json:"fields"`
	Unfinished []status.Work  `json:"unfinished,omitempty"`
}

func (s summary) row() []string {
	records := "?"
	if s.Records != nil {
		records = strconv.Itoa(*s.Records)
	}
	return []string{s.Name, records, strings.Join(s.Codecs, ", "), s.Key, strings.Join(s.Indexes, ", ")}
}

func (a *app) entitiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "entities [ENTITY]",
		Aliases:           []string{"describe"},
		Short:             "List the entities with their counts and indexes, or the fields of one",
		Example:           "  kvmap entities\n  kvmap entities users",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.WithExisting(cmd.Context(), cmdenv.Reading, func(store stores.Store) error {
				return a.UseCatalog(cmd.Context(), store, func(db *core.DB, all untyped.Catalog) error {
					return a.entities(cmd.Context(), db, all, args)
				})
			})
		},
	}
}

func (a *app) entities(ctx context.Context, db *core.DB, all untyped.Catalog, names []string) error {
	chosen, err := all.Choose(names)
	if err != nil {
		return err
	}
	unfinished, err := status.Unfinished(ctx, db)
	if err != nil {
		return err
	}
	summaries := make([]summary, len(chosen))
	for i, e := range chosen {
		summaries[i], err = summarize(ctx, e)
		if err != nil {
			return err
		}
		summaries[i].Unfinished = slices.DeleteFunc(slices.Clone(unfinished), func(w status.Work) bool { return !w.Concerns(e.Name) })
	}
	if err := cmdenv.List(&a.Env, summaries, []string{"ENTITY", "RECORDS", "CODEC", "KEY", "INDEXES"}, summary.row); err != nil {
		return err
	}
	if len(names) == 0 {
		return status.PrintUnfinished(a.Remarks(), unfinished)
	}
	if err := status.PrintUnfinished(a.Remarks(), summaries[0].Unfinished); err != nil {
		return err
	}
	if a.JSON { // the summary has the fields
		return nil
	}
	fmt.Println()
	fields := summaries[0].Fields
	if tags := browse.EntityTags(chosen[0].Entity); len(tags) > 0 {
		fields = slices.Insert(fields, 0, browse.Field{Name: "_", Tags: tags})
	}
	return cmdenv.List(&a.Env, fields, []string{"FIELD", "TYPE", "TAGS"}, func(f browse.Field) []string {
		return []string{f.Name, f.Type, strings.Join(f.Tags, ",")}
	})
}

func summarize(ctx context.Context, e *untyped.Entity) (summary, error) {
	s := summary{Name: e.Name, Codecs: slices.Clone(e.Codecs), Key: e.Key, Indexes: []string{}, Fields: browse.Describe(e.Entity)}
	s.Changes = e.ChangesTag()
	s.Encrypted = e.Encrypted
	s.Compressed = e.Compressed
	for _, x := range e.Indexes {
		name := x.Name()
		if x.Unique {
			name += " (unique)"
		}
		if x.Building {
			name += " (unfinished)"
		}
		s.Indexes = append(s.Indexes, name)
	}
	if e.State == catalog.Replacing || e.State == catalog.Copying {
		return s, nil
	}
	records, err := e.Count(ctx, query.Spec{})
	if err != nil {
		return summary{}, err
	}
	s.Records = &records
	return s, nil
}

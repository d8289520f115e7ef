package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/browse"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/query"
)

// summary is what entities prints of one.
type summary struct {
	Name    string         `json:"name"`
	Records int            `json:"records"`
	Codecs  []string       `json:"codecs"`
	Key     string         `json:"key"`
	Indexes []string       `json:"indexes"`
	Fields  []browse.Field `json:"fields"`
}

func (a *app) entitiesCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "entities [ENTITY]",
		Short:             "List the entities with their counts and indexes, or the fields of one",
		Example:           "  kvmap entities\n  kvmap entities users",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeEntity,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withCatalog(cmd.Context(), reading, func(all engine.Catalog) error { return a.entities(cmd.Context(), all, args) })
		},
	}
}

func (a *app) entities(ctx context.Context, all engine.Catalog, names []string) error {
	chosen, err := all.Choose(names)
	summaries := make([]summary, len(chosen))
	for i := 0; err == nil && i < len(chosen); i++ {
		summaries[i], err = summarize(ctx, chosen[i])
	}
	if err == nil {
		err = list(a, summaries, []string{"ENTITY", "RECORDS", "CODEC", "KEY", "INDEXES"}, func(s summary) []string {
			return []string{s.Name, strconv.Itoa(s.Records), strings.Join(s.Codecs, ", "), s.Key, strings.Join(s.Indexes, ", ")}
		})
	}
	if err != nil || len(names) == 0 || a.json {
		return err
	}
	fmt.Println()
	return list(a, summaries[0].Fields, []string{"FIELD", "TYPE", "TAGS"}, func(f browse.Field) []string {
		return []string{f.Name, f.Type, strings.Join(f.Tags, ",")}
	})
}

func summarize(ctx context.Context, u *engine.Untyped) (s summary, err error) {
	s = summary{Name: u.Name, Codecs: slices.Clone(u.Codecs), Key: u.Key, Indexes: []string{}, Fields: browse.Describe(u.Entity)}
	for _, x := range u.Indexes {
		name := strings.Join(x.Fields, "+")
		if x.Unique {
			name += " (unique)"
		}
		if x.Building {
			name += " (unfinished)"
		}
		s.Indexes = append(s.Indexes, name)
	}
	s.Records, err = u.Count(ctx, query.Spec{})
	return s, err
}

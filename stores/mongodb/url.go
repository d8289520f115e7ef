package mongodb

import (
	"net/url"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

func parseURL(text string) (*options.ClientOptions, Config, error) {
	rest, query, _ := strings.Cut(text, "?")
	params, _ := url.ParseQuery(query)
	_, database, _ := strings.Cut(strings.TrimPrefix(rest, "mongodb://"), "/")
	return options.Client().ApplyURI(text), Config{Database: database, Namespace: params.Get("namespace")}, nil
}

func checkDatabaseName(string) error { return nil }

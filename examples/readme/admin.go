package main

import (
	"net/http"
	"os"

	"github.com/kvmap/kvmap/admin"
	"github.com/kvmap/kvmap/mapper"
)

// addAdmin is how the README adds the admin handler to a program's HTTP server.
func addAdmin(mux *http.ServeMux, db *mapper.DB) error {
	handler, err := admin.Handler(db, admin.Config{Token: os.Getenv("KVMAP_TOKEN")})
	if err != nil {
		return err
	}
	mux.Handle("/admin/", handler)
	return nil
}

// Package page holds the data browser's HTML, CSS and JavaScript.
//
// The files are served as they are written: there is no build step. They hold no stored data and use
// only relative URLs, so they need no token and work under any path prefix.
package page

import (
	"embed"
	"io/fs"
	"net/http"
)

//go:embed static
var files embed.FS

// Handler serves index.html at "/", and each other file at its name, such as "/assets/main.js".
// The caller strips its path prefix.
func Handler() http.Handler {
	static, err := fs.Sub(files, "static")
	if err != nil {
		panic(err) // Sub fails only for a malformed name.
	}
	return http.FileServerFS(static)
}

package kvmap_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksInMarkdownLeadSomewhere(t *testing.T) {
	for _, problem := range brokenLinks(t, os.DirFS(".")) {
		t.Error(problem)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	files := fstest.MapFS{
		"README.md": {Data: []byte("# Top\n[a](docs/a.md#pebbles-cache) [b](docs/a.md#pebbles-cache-1) [c](#top) [d](docs)\n" +
			"[e](https://example.com/x) `f[T](ctx)`\n```go\nf[T](ctx)\n```\n[g](docs/a.md#comment) ![h](gone.png)\n")},
		"docs/a.md": {Data: []byte("## Pebble's `cache`\n```sh\n# comment\n```\n## Pebble's cache\n[i](../README.md#bottom)\n")},
	}
	want := []string{
		"README.md: docs/a.md#comment: no such heading",
		"README.md: gone.png: no such file",
		"docs/a.md: ../README.md#bottom: no such heading",
	}
	if got := brokenLinks(t, files); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// brokenLinks describes each relative link in a Markdown file whose target or anchor is missing.
func brokenLinks(t *testing.T, files fs.FS) []string {
	var problems []string
	for _, page := range markdownFiles(t, files) {
		text := inlineCode.ReplaceAllString(prose(t, files, page), "")
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			if problem := checkLink(t, files, page, match[1]); problem != "" {
				problems = append(problems, fmt.Sprintf("%s: %s: %s", page, match[1], problem))
			}
		}
	}
	return problems
}

func checkLink(t *testing.T, files fs.FS, page, url string) (problem string) {
	if strings.Contains(url, "://") {
		return ""
	}
	file, anchor, _ := strings.Cut(url, "#")
	target := page
	if file != "" {
		target = path.Join(path.Dir(page), file)
	}
	if _, err := fs.Stat(files, target); err != nil {
		return "no such file"
	}
	if anchor != "" && !slices.Contains(anchors(prose(t, files, target)), anchor) {
		return "no such heading"
	}
	return ""
}

// anchors returns the anchors of a page's headings, as GitHub makes them.
func anchors(text string) []string {
	var all []string
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchor := strings.ReplaceAll(words, " ", "-")
		if repeats := seen[anchor]; repeats > 0 {
			all = append(all, fmt.Sprintf("%s-%d", anchor, repeats))
		} else {
			all = append(all, anchor)
		}
		seen[anchor]++
	}
	return all
}

// prose returns a page without its blocks of code.
func prose(t *testing.T, files fs.FS, page string) string {
	text, err := fs.ReadFile(files, page)
	if err != nil {
		t.Fatal(err)
	}
	return fencedCode.ReplaceAllString(string(text), "")
}

func markdownFiles(t *testing.T, files fs.FS) []string {
	var pages []string
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if name == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

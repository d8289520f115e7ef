package structs

import (
	"go/token"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/gertd/go-pluralize"
)

// namespace has the Go names that are taken in one scope.
type namespace map[string]bool

// claim takes the first of the names that is free, or else the last with a number after it.
func (n namespace) claim(names ...string) string {
	name := names[len(names)-1]
	if i := slices.IndexFunc(names, func(name string) bool { return !n[name] }); i >= 0 {
		name = names[i]
	}
	base := name
	for number := 2; n[name]; number++ {
		name = base + strconv.Itoa(number)
	}
	n[name] = true
	return name
}

var initialisms = strings.Fields("ACL API ASCII CPU CSS CSV DB DNS EAN EOF GUID HTML HTTP HTTPS IBAN ID IP ISBN JSON " +
	"PDF RAM RPC SKU SLA SMS SMTP SQL SSH SSN TCP TLS TTL UDP UI UID URI URL UTC UTF8 UUID VAT XML")

// goName returns an exported identifier for any text: CustomerID for customer_id.
func goName(stored string) string {
	shouts := stored == strings.ToUpper(stored)
	var name strings.Builder
	for _, word := range words(stored) {
		if shouts {
			word = strings.ToLower(word)
		}
		name.WriteString(capitalize(word))
	}
	if !token.IsExported(name.String()) { // it is empty, or begins with a digit or a letter that has no case
		return "X" + name.String()
	}
	return name.String()
}

func capitalize(word string) string {
	upper := strings.ToUpper(word)
	if slices.Contains(initialisms, upper) {
		return upper
	}
	if stem, plural := strings.CutSuffix(word, "s"); plural && slices.Contains(initialisms, strings.ToUpper(stem)) {
		return strings.ToUpper(stem) + "s"
	}
	letters := []rune(word)
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}

// words splits text at what an identifier cannot hold, and before a capital that follows a small letter.
func words(text string) (all []string) {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for field := range strings.FieldsFuncSeq(text, isSeparator) {
		start := 0
		var previous rune
		for i, r := range field {
			if unicode.IsUpper(r) && unicode.IsLower(previous) {
				all = append(all, field[start:i])
				start = i
			}
			previous = r
		}
		all = append(all, field[start:])
	}
	return all
}

func newEnglish() *pluralize.Client {
	english := pluralize.NewClient()
	english.AddUncountableRule("data")
	english.AddUncountableRule("metadata")
	return english
}

func (g *generator) singular(name string) string { return inflect(name, g.english.Singular) }

func (g *generator) plural(name string) string { return inflect(name, g.english.Plural) }

// inflect changes the last word of a Go name, if that may be English.
func inflect(name string, change func(word string) string) string {
	all := words(name)
	last := all[len(all)-1]
	lower := strings.ToLower(last)
	changed := change(lower)
	if changed == lower || len(lower) < 3 || strings.ContainsFunc(last, func(r rune) bool { return r > unicode.MaxASCII }) {
		return name
	}
	// The letters that stay keep their case.
	kept := 0
	for kept < min(len(lower), len(changed)) && lower[kept] == changed[kept] {
		kept++
	}
	if kept == 0 {
		return name
	}
	return strings.TrimSuffix(name, last[kept:]) + changed[kept:]
}

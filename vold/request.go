package vold

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// request is what a client asks for, checked and in normal form.
type request struct {
	// scope and source are for keys to build on and to default to.
	scope, source string
	// noSource, if set, is why there is no source to default to.
	noSource error
	// storing says that values count. Other methods ignore them.
	storing bool

	// records has one record for each key and source.
	records []*record
	byID    map[recordID]*record // nil for a single record, which is the usual case
	// timestamp is the TIMESTAMP header, or nil.
	timestamp *int64
	memory    share
}

func (q *request) read(w http.ResponseWriter, r *http.Request) error {
	if size := len(r.URL.Path) + len(r.URL.RawQuery); size > maxURL {
		return refuse(http.StatusRequestURITooLong, "the URL has %d bytes, and the limit is %d: send fewer keys, or put them in the body", size, maxURL)
	}
	if err := q.readTimestamp(r.Header["Timestamp"]); err != nil {
		return err
	}
	if err := q.readQuery(r.URL.RawQuery); err != nil {
		return err
	}
	if r.ContentLength != 0 {
		if err := q.readBody(w, r); err != nil {
			return err
		}
	}
	// VolD's Java client looks up an empty set of keys at the root.
	if len(q.records) == 0 && (!reads(r) || joinScopes(q.scope, "") != "/") {
		return errors.New("the request names no key: the path is a scope, and keys follow the question mark, as in /scope?key")
	}
	return q.settleValues()
}

func (q *request) readTimestamp(header []string) error {
	if header == nil {
		return nil
	}
	text := strings.Join(header, ",")
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fmt.Errorf("the TIMESTAMP header is %q: give one whole number, the milliseconds since 1970", clip(text, 40))
	}
	q.timestamp = &millis
	return nil
}

func (q *request) readQuery(query string) error {
	for parameter := range strings.SplitSeq(query, "&") {
		if parameter == "" {
			continue
		}
		key, value, _ := strings.Cut(parameter, "=")
		value, err := unescape(value)
		if err != nil {
			return badRequest(key, err)
		}
		if err := q.addSpelled(key, value); err != nil {
			return err
		}
	}
	return nil
}

// readBody takes any body that is not declared as JSON for XML, as VolD does.
func (q *request) readBody(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxBody {
		return bodyTooLarge()
	}
	body, err := io.ReadAll(countedBody{http.MaxBytesReader(w, r.Body, maxBody), &q.memory})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return bodyTooLarge()
	}
	switch {
	case err != nil:
		return fmt.Errorf("the body did not arrive: %w", err)
	case len(body) == 0:
		return nil
	case sendsJSON(r):
		return q.readJSON(body)
	}
	return q.readXML(body)
}

func bodyTooLarge() error {
	return refuse(http.StatusRequestEntityTooLarge, "the body has more than %d bytes: send fewer keys at once", maxBody)
}

// addSpelled is add for a key in the protocol's syntax.
func (q *request) addSpelled(text string, values ...string) error {
	source, key, err := parseKey(text)
	if err == nil {
		err = q.add(source, key, values)
	}
	if err != nil {
		return badRequest(text, err)
	}
	return nil
}

func (q *request) add(source string, key Key, values []string) error {
	key.Scope = joinScopes(q.scope, key.Scope)
	if err := key.check(source); err != nil {
		return err
	}
	if source == "" && q.noSource != nil {
		return q.noSource
	}
	r := q.record(recordID{key.Scope, key.Type, key.Name, cmp.Or(source, q.source)})
	switch {
	case len(q.records) > maxKeys:
		return refuse(http.StatusRequestEntityTooLarge, "the request has more than %d keys: send fewer at once", maxKeys)
	case !q.storing:
		return nil
	case len(values) == 0:
		return errors.New("the key has no values: give one, or use DELETE to remove it")
	}
	r.Values = append(r.Values, values...)
	return checkValues(values)
}

func (q *request) record(id recordID) *record {
	if len(q.records) == 1 && q.byID == nil {
		q.byID = map[recordID]*record{q.records[0].ID: q.records[0]}
	}
	r := q.byID[id]
	if r == nil {
		r = &record{ID: id}
		q.records = append(q.records, r)
		if q.byID != nil {
			q.byID[id] = r
		}
	}
	return r
}

func (q *request) settleValues() error {
	for _, r := range q.records {
		r.Values = sortedSet(r.Values)
		if r.size() > maxRecord {
			return badRequest(r.ID.key().spell(),
				refuse(http.StatusRequestEntityTooLarge, "the key and its values take %d bytes, and the limit is %d", r.size(), maxRecord))
		}
	}
	return nil
}

// sortedSet works in place.
func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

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
	// scope is the URL's path. The scope of each key is relative to it.
	scope string
	// source is the default for keys that name none. If there can be no default,
	// sourceErr says why.
	source    string
	sourceErr error
	// needsValues is set for a PUT. Other methods ignore any values.
	needsValues bool

	// records has one record for each key and source.
	records []*record
	byID    map[recordID]*record // nil for a single record, which is the usual case
	// timestamp is the TIMESTAMP header, or nil.
	timestamp *int64
	memory    memoryShare
}

// read fills q from the headers, the query and the body of r.
func (q *request) read(w http.ResponseWriter, r *http.Request) error {
	if size := len(r.URL.Path) + len(r.URL.RawQuery); size > maxURL {
		return refuse(http.StatusRequestURITooLong,
			"the URL has %d bytes, and the limit is %d: send fewer keys, or put them in the body", size, maxURL)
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
	// Only a lookup at the root may have no keys, since VolD's Java client sends those.
	if len(q.records) == 0 && (!isRead(r) || joinScopes(q.scope, "") != "/") {
		return errors.New("the request names no key: the path is a scope, and keys follow the question mark, as in /scope?key")
	}
	return q.normalizeValues()
}

func (q *request) readTimestamp(header []string) error {
	if header == nil {
		return nil
	}
	text := strings.Join(header, ",")
	millis, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return fmt.Errorf("the TIMESTAMP header is %q: give one whole number, the milliseconds since 1970", truncate(text, 40))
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
		if err := q.addQueryForm(key, value); err != nil {
			return err
		}
	}
	return nil
}

// readBody reads a body as XML, as VolD does, unless it is declared to be JSON.
func (q *request) readBody(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength > maxBody {
		return bodyTooLarge()
	}
	body, err := io.ReadAll(countedBody{body: http.MaxBytesReader(w, r.Body, maxBody), memory: &q.memory})
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return bodyTooLarge()
	}
	if err != nil {
		return fmt.Errorf("the body did not arrive: %w", err)
	}
	if len(body) == 0 {
		return nil
	}
	if sendsJSON(r) {
		return q.readJSON(body)
	}
	return q.readXML(body)
}

func bodyTooLarge() error {
	return tooLarge("the body has more than %d bytes: send fewer keys at once", maxBody)
}

// addQueryForm is add for a key in the syntax that parseKey reads.
func (q *request) addQueryForm(text string, values ...string) error {
	source, key, err := parseKey(text)
	if err != nil {
		return badRequest(text, err)
	}
	if err := q.add(source, key, values); err != nil {
		return badRequest(text, err)
	}
	return nil
}

// add checks a key and its values, and adds them to the request. A key that comes
// again gains the further values.
func (q *request) add(source string, key Key, values []string) error {
	key.Scope = joinScopes(q.scope, key.Scope)
	if err := key.check(source); err != nil {
		return err
	}
	if source == "" && q.sourceErr != nil {
		return q.sourceErr
	}
	r := q.recordFor(recordID{Scope: key.Scope, Type: key.Type, Name: key.Name, Source: cmp.Or(source, q.source)})
	if len(q.records) > maxKeys {
		return tooLarge("the request has more than %d keys: send fewer at once", maxKeys)
	}
	if !q.needsValues {
		return nil
	}
	if len(values) == 0 {
		return errors.New("the key has no values: give one, or use DELETE to remove it")
	}
	r.Values = append(r.Values, values...)
	return checkValues(values)
}

// recordFor returns the request's record with an ID, and adds it if there is none.
func (q *request) recordFor(id recordID) *record {
	if len(q.records) == 1 && q.byID == nil {
		q.byID = map[recordID]*record{q.records[0].ID: q.records[0]}
	}
	if r := q.byID[id]; r != nil {
		return r
	}
	r := &record{ID: id}
	q.records = append(q.records, r)
	if q.byID != nil {
		q.byID[id] = r
	}
	return r
}

// normalizeValues makes a sorted set of each record's values, and then checks its size.
func (q *request) normalizeValues() error {
	for _, r := range q.records {
		r.Values = sortedSet(r.Values)
		if r.size() > maxRecord {
			err := tooLarge("the key and its values take %d bytes, and the limit is %d", r.size(), maxRecord)
			return badRequest(r.ID.key().queryForm(), err)
		}
	}
	return nil
}

// sortedSet sorts values and removes duplicates, in place.
func sortedSet(values []string) []string {
	slices.Sort(values)
	return slices.Compact(values)
}

package vold

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	// callTimeout is longer than a server waits for its store, so that the client
	// gets the server's account of that timeout.
	callTimeout = storeTimeout + 5*time.Second
	retryPause  = time.Second
	// maxJSONReply allows for JSON escapes, which take up to six bytes for one.
	maxJSONReply = 6 * maxReply
)

// Client calls a [Handler], in JSON. It is safe for concurrent use. A call takes
// 15 seconds at most, and one that the server turns down returns an [*Error].
type Client struct {
	// URL is the server's, such as http://localhost:8080. A path goes before the
	// scope of each key.
	URL string
	// Token is the server's, if it has one.
	Token string
	// Source tells this client's records from those of others. Without one it is
	// the client's IP address, which the programs of a machine share.
	Source string
	// Transport is nil for [http.DefaultTransport].
	Transport http.RoundTripper
	// Logger gets the failures that Keep retries. Nil means [slog.Default].
	Logger *slog.Logger
}

// Get returns the entries of the keys that exist, in order of scope, type and
// name. Each has the values of all sources, and the scope where it was found.
// The keys go in the URL, so they must fit its 64 KiB.
func (c *Client) Get(ctx context.Context, keys ...Key) (entries []Entry, err error) {
	if len(keys) == 0 {
		return nil, nil
	}
	query := make([]string, len(keys))
	for i, k := range keys {
		query[i] = k.queryForm()
	}
	_, err = c.call(ctx, http.MethodGet, strings.Join(query, "&"), nil, &entries)
	return entries, err
}

// Put replaces this source's values, for all of the keys or none.
func (c *Client) Put(ctx context.Context, entries ...Entry) error {
	return c.write(ctx, http.MethodPut, entries)
}

// Refresh renews the life of this source's records. A missing one is ignored.
func (c *Client) Refresh(ctx context.Context, keys ...Key) error {
	return c.write(ctx, http.MethodPost, withoutValues(keys))
}

// Delete removes this source's records. A missing one is ignored.
func (c *Client) Delete(ctx context.Context, keys ...Key) error {
	return c.write(ctx, http.MethodDelete, withoutValues(keys))
}

// Keep puts entries, and puts them again three times in each of their lifetimes,
// so they also come back after an outage. When ctx is done it deletes them, and
// returns the result of that. It returns sooner only if the request is refused;
// other failures it logs and tries again.
func (c *Client) Keep(ctx context.Context, entries ...Entry) error {
	body, err := c.encode(entries)
	if err != nil {
		return err
	}
	if _, err := c.address(""); err != nil {
		return err
	}
	// Each put runs to its end. One that was cancelled could take effect after the delete.
	uncancelled := context.WithoutCancel(ctx)
	for ctx.Err() == nil {
		start := time.Now()
		lifetime, err := c.call(uncancelled, http.MethodPut, "", body, new(struct{}))
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.isPermanent() {
			return err
		}
		pause := lifetime/3 - time.Since(start)
		if err != nil {
			cmp.Or(c.Logger, slog.Default()).WarnContext(ctx, "cannot announce keys, and will try again", "error", err)
			pause = retryPause
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	_, err = c.call(uncancelled, http.MethodDelete, "", body, new(struct{}))
	return err
}

// isPermanent reports whether the same request would fail again. The server never
// answers 408 or 429, but a proxy before it may.
func (e *Error) isPermanent() bool {
	if e.Status == http.StatusRequestTimeout || e.Status == http.StatusTooManyRequests {
		return false
	}
	return e.Status < http.StatusInternalServerError
}

func withoutValues(keys []Key) []Entry {
	entries := make([]Entry, len(keys))
	for i, k := range keys {
		entries[i].Key = k
	}
	return entries
}

func (c *Client) write(ctx context.Context, method string, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	body, err := c.encode(entries)
	if err != nil {
		return err
	}
	_, err = c.call(ctx, method, "", body, new(struct{}))
	return err
}

// encode returns the body of a write. It checks the text first, since
// encoding/json would silently replace invalid UTF-8.
func (c *Client) encode(entries []Entry) ([]byte, error) {
	list := make([]jsonEntry, len(entries))
	for i, e := range entries {
		if err := e.check(c.Source); err != nil {
			return nil, badRequest(e.queryForm(), err)
		}
		if err := checkValues(e.Values); err != nil {
			return nil, badRequest(e.queryForm(), err)
		}
		list[i] = jsonEntry{Key: e.Key, Source: c.Source, Values: e.Values}
	}
	var body bytes.Buffer
	if err := jsonEncoder(&body).Encode(list); err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}

// address returns the URL for a query, or an error if the client's URL or token
// is malformed.
func (c *Client) address(query string) (string, error) {
	u, err := url.Parse(c.URL)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.RawQuery != "" {
		return "", errors.New("vold: the client's URL is not like http://localhost:8080")
	}
	if !isVisibleASCII(c.Token) {
		return "", errors.New("vold: the client's token has a character that is not visible ASCII: " +
			"trim any line break from its end")
	}
	u.RawQuery = query
	return u.String(), nil
}

// call decodes the answer into result, and returns the lifetime of records.
func (c *Client) call(ctx context.Context, method, query string, body []byte, result any) (time.Duration, error) {
	address, err := c.address(query)
	if err != nil {
		return 0, err
	}
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	r.Header.Set("Content-Type", jsonType)
	if c.Token != "" {
		r.Header.Set("Authorization", "Bearer "+c.Token)
	}
	client := &http.Client{
		Transport: c.Transport,
		Timeout:   callTimeout,
		// Following a redirect would turn a write into a GET, and report success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Do(r)
	if err != nil {
		return 0, err
	}
	defer reply.Body.Close()
	return readReply(reply, result)
}

// readReply decodes a successful reply into result, and returns the lifetime of
// records that the server states. Any status but 200 is an *Error.
func readReply(reply *http.Response, result any) (lifetime time.Duration, err error) {
	const unreadable = "vold: cannot read the answer as a kvmap server's: %w"
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxJSONReply))
	if reply.StatusCode != http.StatusOK {
		failure := &Error{Status: reply.StatusCode, Message: http.StatusText(reply.StatusCode)}
		_ = json.Unmarshal(body, failure) // a proxy's reply is not JSON, and keeps the status text
		return 0, failure
	}
	if err != nil {
		return 0, fmt.Errorf(unreadable, err)
	}
	if err := json.Unmarshal(body, result); err != nil {
		return 0, fmt.Errorf(unreadable, err)
	}
	if millis, _ := strconv.ParseInt(reply.Header.Get(lifetimeHeader), 10, 64); millis > 0 {
		return time.Duration(millis) * time.Millisecond, nil
	}
	return DefaultLifetime, nil
}

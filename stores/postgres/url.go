package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	neturl "net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

func init() {
	stores.Register("postgres", open)
	stores.Register("postgresql", open)
}

const (
	connectTimeout = 10 * time.Second
	pingTimeout    = 5 * time.Second
	// closeTimeout is how long Close waits for connections to a server that hangs.
	// pgx goes on closing them, for up to 15 seconds.
	closeTimeout = time.Second
	// maxConns is the least default size of the pool. Concurrent commits share the server's syncs, so
	// they gain from connections even where cores are few.
	maxConns = 10
)

func open(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
	poolConfig, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	settings, err := readSettings(url)
	if err != nil {
		return nil, err
	}
	cfg, err := takeParameters(poolConfig.ConnConfig.RuntimeParams, strings.Contains(url, "password="))
	if err != nil {
		return nil, err
	}
	cfg.Options = opts
	cfg.Namespace = settings.Namespace
	cfg.Relaxed = settings.Relaxed
	return connect(ctx, url, poolConfig, cfg)
}

// connect starts the store on the primary, unless the URL chooses the host itself. A read-only
// store falls back on a standby.
func connect(ctx context.Context, url string, poolConfig *pgxpool.Config, cfg Config) (stores.Store, error) {
	validator := primaryValidator(&poolConfig.ConnConfig.Config, cfg.ReadOnly)
	choosesHost := poolConfig.ConnConfig.ValidateConnect != nil || cfg.ReadOnly && strings.Contains(url, "target_session_attrs=")
	if validator == nil || choosesHost {
		return startOnOwnPool(ctx, poolConfig, cfg)
	}
	onPrimary := poolConfig.Copy()
	onPrimary.ConnConfig.ValidateConnect = validator
	store, err := startOnOwnPool(ctx, onPrimary, cfg)
	if cfg.ReadOnly && errors.Is(err, errNotPrimary) {
		return startOnOwnPool(ctx, poolConfig, cfg)
	}
	return store, err
}

func startOnOwnPool(ctx context.Context, poolConfig *pgxpool.Config, cfg Config) (stores.Store, error) {
	pool, err := pgxpool.NewWithConfig(context.Background(), poolConfig)
	if err != nil {
		return nil, stores.Errorf(stores.ErrInvalid, "the PostgreSQL URL: %w", err)
	}
	return start(ctx, pool, cfg, true)
}

func closeWithTimeout(pool *pgxpool.Pool) {
	closed := make(chan struct{})
	go func() {
		pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// wellFormed rejects URLs for which an error could reveal the password. A second @ may end a
// password that was not escaped, and pgx would report parts of that as the host or the database.
// The same goes for parameters that follow something other than a ?.
var wellFormed = regexp.MustCompile(`^\w+://([^@/?]*@)?[^@?=]*(\?[^@]*)?$`)

func parseURL(url string) (*pgxpool.Config, error) {
	const form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with special characters percent-encoded"
	if !wellFormed.MatchString(url) {
		return nil, stores.Errorf(stores.ErrInvalid, "the PostgreSQL URL is malformed: %s", form)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, stores.Errorf(stores.ErrInvalid, "the PostgreSQL URL is malformed (%s): %s", describeParseError(err), form)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = max(config.MaxConns, maxConns)
	}
	return config, nil
}

// describeParseError returns pgx's error without the URL or the text that it could not parse.
// Either may hold the password, which pgx does not always manage to hide.
func describeParseError(err error) string {
	parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
	if !ok {
		return "a parameter is not valid"
	}
	parse.ConnString = ""
	fault := strings.TrimPrefix(parse.Error(), "cannot parse ``: ")
	if strings.HasPrefix(fault, "failed to parse") {
		return "it is not a URL"
	}
	return fault
}

// readSettings reads the query itself, since pgx keeps one value of a parameter
// that is repeated.
func readSettings(url string) (remote.Settings, error) {
	_, query, _ := strings.Cut(url, "?")
	params, err := neturl.ParseQuery(query)
	if err != nil { // it may quote a password
		return remote.Settings{}, stores.Errorf(stores.ErrInvalid,
			"the PostgreSQL URL's parameters are malformed: percent-encode any %% or ; in them")
	}
	maps.DeleteFunc(params, func(name string, _ []string) bool { return name != "namespace" && name != "durability" })
	return remote.ReadParams(params)
}

// takeParameters removes the store's own parameters from those that pgx would pass to the
// server, and refuses unknown ones. If the URL has a password parameter, the error hides the
// unknown name, which may be a piece of a password that was not escaped.
func takeParameters(params map[string]string, hasPassword bool) (Config, error) {
	var cfg Config
	for name, value := range params {
		switch name {
		case "application_name", "options", "timezone": // for the server
		case "namespace", "durability": // read by readSettings
			delete(params, name)
		case "timeout":
			timeout, err := time.ParseDuration(value)
			if err != nil || timeout <= 0 {
				return Config{}, stores.Errorf(stores.ErrInvalid, "the URL's timeout must be a positive duration, such as 10s")
			}
			cfg.Timeout = timeout
			delete(params, name)
		case "max_snapshots":
			n, err := strconv.Atoi(value)
			if err != nil || n <= 0 {
				return Config{}, stores.Errorf(stores.ErrInvalid, "the URL's max_snapshots must be a positive number")
			}
			cfg.MaxSnapshots = n
			delete(params, name)
		default:
			if hasPassword {
				name = "…"
			}
			return Config{}, stores.Errorf(stores.ErrInvalid,
				"the PostgreSQL URL has an unknown parameter %q: pass a server setting as options=-c%%20NAME%%3DVALUE", name)
		}
	}
	return cfg, nil
}

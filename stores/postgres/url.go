package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	neturl "net/url"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/kvmap/kvmap/internal/errs"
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
	// maxConns lets commits share the server's syncs even where cores are few.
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
	validator := primaryValidator(&poolConfig.ConnConfig.Config, opts.ReadOnly)
	choosesHost := poolConfig.ConnConfig.ValidateConnect != nil || opts.ReadOnly && strings.Contains(url, "target_session_attrs=")
	if validator == nil || choosesHost {
		return startOnOwnPool(ctx, poolConfig, cfg)
	}
	onPrimary := poolConfig.Copy()
	onPrimary.ConnConfig.ValidateConnect = validator
	store, err := startOnOwnPool(ctx, onPrimary, cfg)
	if opts.ReadOnly && errors.Is(err, errNotPrimary) {
		return startOnOwnPool(ctx, poolConfig, cfg)
	}
	return store, err
}

func startOnOwnPool(ctx context.Context, poolConfig *pgxpool.Config, cfg Config) (stores.Store, error) {
	pool, err := pgxpool.NewWithConfig(context.Background(), poolConfig)
	if err != nil {
		return nil, errs.New(stores.ErrInvalid, "the PostgreSQL URL: %w", err)
	}
	return start(ctx, pool, cfg, func() {
		closed := make(chan struct{})
		go func() { pool.Close(); close(closed) }()
		select {
		case <-closed:
		case <-time.After(closeTimeout):
		}
	})
}

// An @ anywhere else may end a password that was not escaped. Parts of that
// would be taken for the host or the database, and show in errors. So would
// parameters that follow something other than a ?.
var wellFormed = regexp.MustCompile(`^\w+://([^@/?]*@)?[^@?=]*(\?[^@]*)?$`)

func parseURL(url string) (*pgxpool.Config, error) {
	const form = "write postgres://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, with special characters percent-encoded"
	if !wellFormed.MatchString(url) {
		return nil, errs.New(stores.ErrInvalid, "the PostgreSQL URL is malformed: %s", form)
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errs.New(stores.ErrInvalid, "the PostgreSQL URL is malformed (%s): %s", parseFault(err), form)
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, connectTimeout)
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = max(config.MaxConns, maxConns)
	}
	return config, nil
}

// parseFault returns pgx's complaint without the URL, in which pgx hides the
// password only as best it can, and without the text that it could not parse.
func parseFault(err error) string {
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
		return remote.Settings{}, errs.New(stores.ErrInvalid, "the PostgreSQL URL's parameters are malformed: percent-encode any %% or ; in them")
	}
	maps.DeleteFunc(params, func(name string, _ []string) bool { return name != "namespace" && name != "durability" })
	return remote.ReadParams(params)
}

// takeParameters takes the store's own from those that pgx would pass to the
// server. Beside a password parameter, an unknown name may be part of that.
func takeParameters(params map[string]string, hasPassword bool) (cfg Config, err error) {
	for name, value := range params {
		switch name {
		case "application_name", "options", "timezone":
			continue
		case "namespace", "durability":
		case "timeout":
			if cfg.Timeout, err = time.ParseDuration(value); err != nil || cfg.Timeout <= 0 {
				err = errs.New(stores.ErrInvalid, "the URL's timeout must be a positive duration, such as 10s")
			}
		default:
			if hasPassword {
				name = "…"
			}
			err = errs.New(stores.ErrInvalid, "the PostgreSQL URL has an unknown parameter %q: pass a server setting as options=-c%%20NAME%%3DVALUE", name)
		}
		if err != nil {
			return cfg, err
		}
		delete(params, name)
	}
	return cfg, nil
}

// Package serve is the command that serves a VolD directory over HTTP.
package serve

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmap/kvmap/internal/cli/cmdenv"
	"github.com/kvmap/kvmap/internal/engine"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/mapper"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/vold"
)

// service is the settings of the serve command.
type service struct {
	vold.Config
	addr      string
	tokenFile string
	certFile  string
	keyFile   string
	logLevel  string
	networks  []string
	proxies   []string
}

// Command returns the command serve.
func Command(env *cmdenv.Env) *cobra.Command {
	var s service
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve a VolD directory of short-lived keys over HTTP",
		Long: `Serve a VolD directory of short-lived keys over HTTP, from the store or else
from the file vold.db.

By default it serves this machine alone. To listen beyond loopback, give it a
bearer token, in a file or in $KVMAP_TOKEN, or the networks of its clients.
GET /healthz is a health check, and GET /metrics is for Prometheus.`,
		Example: `  kvmap serve
  curl -X PUT "http://localhost:8080/c/s1?k1=v1"
  curl "http://localhost:8080/c/s1?k1"`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := refuseEmpty(cmd, "tls-cert", "tls-key", "token-file", "addr", "store"); err != nil {
				return err
			}
			if err := s.configure(cmd.ErrOrStderr(), env.JSON); err != nil {
				return err
			}
			if s.Encrypt && env.Keys == nil {
				return errs.New(errs.ErrInvalid, "--encrypt needs a key: %s", cmdenv.KeyHint)
			}
			if !s.Encrypt && cmd.Flag("key-file").Changed {
				return errs.New(errs.ErrInvalid, "--key-file alone would store the values unencrypted: add --encrypt, or leave it out")
			}
			if _, err := env.URL(); err != nil { // no store is given
				env.Store = "vold.db"
			}
			return s.run(cmd.Context(), env)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&s.addr, "addr", "127.0.0.1:8080", "the `HOST:PORT` to listen on")
	flags.DurationVar(&s.Lifetime, "lifetime", vold.DefaultLifetime, "how long a key lives unless it is refreshed")
	flags.StringVar(&s.tokenFile, "token-file", "", "a `FILE` with the bearer token that clients must send (default $KVMAP_TOKEN)")
	flags.StringSliceVar(&s.networks, "allow-net", nil, "serve the clients in this `CIDR` network without a token; may repeat")
	flags.StringSliceVar(&s.Hosts, "allow-host", nil, "a `NAME` by which clients without a token may call the server; may repeat")
	flags.StringSliceVar(&s.proxies, "trust-proxy", nil, "take a client's address from the reverse proxies in this `CIDR` network; may repeat")
	flags.StringVar(&s.certFile, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	flags.StringVar(&s.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's key")
	flags.BoolVar(&s.Encrypt, "encrypt", false, "store the values encrypted, under the keys of --key-file")
	flags.StringVar(&s.logLevel, "log-level", "info", "the least `LEVEL` to log: debug (each request), info, warn or error")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

// refuseEmpty keeps an unset shell variable from passing for a flag that was left
// out, which would serve without TLS or a token, or from another store.
func refuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
			return errs.New(errs.ErrInvalid, "--%s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

// configure completes the Config from the other flags.
func (s *service) configure(log io.Writer, inJSON bool) (err error) {
	if s.Lifetime <= 0 {
		return errs.New(errs.ErrInvalid, "--lifetime is %v: give a time above 0, such as 2m", s.Lifetime)
	}
	s.Networks, err = parseNetworks("allow-net", s.networks)
	if err != nil {
		return err
	}
	s.TrustedProxies, err = parseNetworks("trust-proxy", s.proxies)
	if err != nil {
		return err
	}
	s.Logger, err = serviceLogger(log, s.logLevel, inJSON)
	if err != nil {
		return err
	}
	s.Token, err = readToken(s.tokenFile)
	return err
}

func parseNetworks(flag string, texts []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range texts {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, errs.New(errs.ErrInvalid, "--%s is %q: write a network like 10.0.0.0/8, or one address like 10.1.2.3/32", flag, text)
		}
		networks = append(networks, network)
	}
	return networks, nil
}

func serviceLogger(w io.Writer, levelName string, inJSON bool) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return nil, errs.New(errs.ErrInvalid, "--log-level is %q: give debug, info, warn or error", levelName)
	}
	if inJSON {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level})), nil
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level})), nil
}

// readToken refuses a token that is given but empty, which would leave the
// service open against the user's intent.
func readToken(file string) (string, error) {
	token, given := os.LookupEnv("KVMAP_TOKEN")
	origin := "KVMAP_TOKEN"
	if file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token = string(text)
		given = true
		origin = file
	}
	token = strings.TrimSpace(token)
	if given && token == "" {
		return "", errs.New(errs.ErrInvalid, "%s is empty: put a token in it, such as the output of openssl rand -hex 16", origin)
	}
	return token, nil
}

// run listens first, so that a bad setting leaves no new store behind.
func (s *service) run(ctx context.Context, env *cmdenv.Env) error {
	listener, scheme, err := s.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	instrument, metrics, err := storeMetrics()
	if err != nil {
		return err
	}
	s.Metrics = metrics
	return env.WithStore(ctx, stores.Options{}, func(store stores.Store) error {
		db, err := mapper.New(ctx, store, mapper.Logger(s.Logger), instrument)
		if err != nil {
			return err
		}
		(*engine.DB)(db).Core().UseKeys(env.Keys)
		handler, err := vold.New(ctx, db, s.Config)
		if err != nil {
			return err
		}
		s.Logger.Info("serving", "url", scheme+"://"+listener.Addr().String(), "lifetime", s.Lifetime.String(), "token", s.Token != "")
		defer s.Logger.Info("stopped")
		return handler.Serve(ctx, listener)
	})
}

func (s *service) listen() (listener net.Listener, scheme string, err error) {
	listener, err = s.Listen(s.addr)
	if err != nil {
		return nil, "", err
	}
	if s.certFile == "" && s.keyFile == "" {
		if s.Token != "" && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
			s.Logger.Warn("the token will cross the network in the clear: use --tls-cert and --tls-key")
		}
		return listener, "http", nil
	}
	certificate, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
	if err != nil {
		_ = listener.Close()
		return nil, "", fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "https", nil
}

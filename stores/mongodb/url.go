package mongodb

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

// clientParams are MongoDB's options that go to its client as they are.
var clientParams = []string{
	"appName", "authMechanism", "authMechanismProperties", "authSource", "compressors", "connectTimeoutMS",
	"directConnection", "heartbeatFrequencyMS", "loadBalanced", "localThresholdMS", "maxConnecting", "maxIdleTimeMS",
	"maxPoolSize", "minPoolSize", "replicaSet", "serverMonitoringMode", "serverSelectionTimeoutMS", "srvMaxHosts",
	"srvServiceName", "ssl", "tls", "tlsCAFile", "tlsCertificateFile", "tlsCertificateKeyFile",
	"tlsCertificateKeyFilePassword", "tlsDisableOCSPEndpointCheck", "tlsInsecure", "tlsPrivateKeyFile",
	"zlibCompressionLevel", "zstdCompressionLevel",
}

// settledParams are MongoDB's options that the store sets itself, with the values that a URL may give them.
var settledParams = []struct {
	name   string
	values []string
}{
	{"w", []string{"majority"}},
	{"journal", []string{"true"}},
	{"readPreference", []string{"primary"}},
	{"readConcernLevel", []string{"majority", "linearizable"}},
	{"retryReads", []string{"true", "false"}},
	{"retryWrites", []string{"true", "false"}},
}

// replacedParams are MongoDB's options whose place timeout takes.
var replacedParams = []string{"timeoutMS", "socketTimeoutMS", "wtimeoutMS"}

// parseURL looks up the hosts of a mongodb+srv URL, and reads the TLS files that a URL names.
func parseURL(text string) (*options.ClientOptions, Config, error) {
	u, err := remote.SplitURL(text, "27017")
	if err != nil {
		return nil, Config{}, err
	}
	if login, _, found := strings.Cut(text, "@"); found && strings.Count(login, ":") > 2 {
		return nil, Config{}, invalid("the store's URL has a colon in its password: write it as %%3A")
	}
	params, config, err := readParams(u.Params)
	if err != nil {
		return nil, Config{}, err
	}
	config.Database = u.Path
	if err := checkDatabaseName(cmp.Or(u.Path, defaultDatabase)); err != nil {
		return nil, Config{}, err
	}

	address, _, _ := strings.Cut(text, "?")
	if u.Path == "" {
		address = strings.TrimSuffix(address, "/") + "/"
	}
	timeout := cmp.Or(config.Timeout, defaultTimeout)
	client := options.Client().SetConnectTimeout(timeout).SetServerSelectionTimeout(timeout).
		ApplyURI(address + "?" + params.Encode())
	if err := client.Validate(); err != nil {
		if remote.Unreachable(err) {
			return nil, Config{}, remote.Unavailable(err)
		}
		return nil, Config{}, explainRefusal(err, params)
	}
	config.direct = client.Direct != nil && *client.Direct
	return client, config, nil
}

// explainRefusal adds the parameter that the client has refused to its error, which does not say.
func explainRefusal(refusal error, params url.Values) error {
	for name, values := range params {
		alone := url.Values{name: values}
		err := options.Client().ApplyURI("mongodb://localhost/?" + alone.Encode()).Validate()
		if err != nil && err.Error() == refusal.Error() {
			return invalid("the store's URL has a bad %s: %w", name, refusal)
		}
	}
	return invalid("the store's URL: %w", refusal)
}

// readParams returns the parameters that are for the client, and what the others say.
func readParams(given url.Values) (forClient url.Values, config Config, err error) {
	known := slices.Concat([]string{"timeout"}, clientParams)
	for _, settled := range settledParams {
		known = append(known, settled.name)
	}
	params := respell(given, slices.Concat(known, replacedParams))
	for _, name := range replacedParams {
		if params.Has(name) {
			return nil, config, invalid("the store's URL cannot have %s: write timeout=30s or the like", name)
		}
	}
	// The kit allows only tls=true, but mongodb+srv has TLS unless told otherwise.
	if params.Get("tls") == "false" {
		params["ssl"] = append(params["ssl"], params["tls"]...)
		params.Del("tls")
	}
	settings, err := remote.ReadParams(params, known...)
	if err != nil {
		return nil, config, err
	}
	for _, settled := range settledParams {
		if params.Has(settled.name) && !slices.Contains(settled.values, params.Get(settled.name)) {
			return nil, config, invalid("the store's URL can have %s=%s, and no other value for it: "+
				"commits go to a majority, and reads to the primary", settled.name, strings.Join(settled.values, " or "))
		}
	}

	config = Config{
		Namespace: settings.Namespace, Relaxed: settings.Relaxed,
		Linearizable: params.Get("readConcernLevel") == "linearizable",
	}
	if params.Has("timeout") {
		config.Timeout, err = time.ParseDuration(params.Get("timeout"))
		if err != nil || config.Timeout <= 0 {
			return nil, config, invalid("timeout must be a positive duration, such as 30s")
		}
	}
	forClient = url.Values{}
	for _, name := range clientParams {
		if params.Has(name) {
			forClient[name] = params[name]
		}
	}
	return forClient, config, nil
}

// respell gives parameters the spelling that they have in known, since MongoDB's ignore case.
func respell(given url.Values, known []string) url.Values {
	params := url.Values{}
	for name, values := range given {
		if i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, name) }); i >= 0 {
			name = known[i]
		}
		params[name] = append(params[name], values...)
	}
	return params
}

var databasePattern = regexp.MustCompile(`^[\w-]{1,63}$`)

func checkDatabaseName(name string) error {
	if !databasePattern.MatchString(name) {
		return invalid("a database's name is up to 63 ASCII letters, digits, _ and -")
	}
	if slices.Contains([]string{"admin", "config", "local"}, strings.ToLower(name)) {
		return invalid("the database %s is MongoDB's own: name another, and say where the user is with authSource", name)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return stores.Errorf(stores.ErrInvalid, format, args...)
}

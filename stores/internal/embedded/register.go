package embedded

import (
	"context"
	"strings"

	"github.com/kvmap/kvmap/stores"
)

// Register makes a driver available under the URLs SCHEME:PATH and SCHEME://PATH.
func Register[S stores.Store](scheme string, open func(ctx context.Context, path string, opts stores.Options) (S, error)) {
	stores.Register(scheme, func(ctx context.Context, url string, opts stores.Options) (stores.Store, error) {
		path := strings.TrimPrefix(url, scheme+":")
		path = strings.TrimPrefix(path, "//")
		s, err := open(ctx, path, opts)
		if err != nil {
			return nil, err
		}
		return s, nil
	})
}

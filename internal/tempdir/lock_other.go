//go:build !unix || aix || solaris

package tempdir

import (
	"errors"
	"os"
)

func lock(string) (*os.File, error) { return nil, errors.ErrUnsupported }

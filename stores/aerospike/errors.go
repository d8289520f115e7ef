package aerospike

import (
	"errors"
	"fmt"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/aerospike/aerospike-client-go/v8/types"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/stores"
	"github.com/kvmap/kvmap/stores/kit/remote"
)

var (
	// ErrKeyMismatch is the server's KEY_MISMATCH: a write or delete met a record
	// that is stored with another key under the same digest. A scan gives it for a
	// record whose key does not have its digest. It matches [stores.ErrCorrupt].
	ErrKeyMismatch = stores.Errorf(stores.ErrCorrupt,
		"KEY_MISMATCH: the record is stored with a key that does not belong to its digest")
	// ErrKeyNotStored says that a record's key cannot be recovered.
	ErrKeyNotStored = errors.New("the record was written without its key, by a client that had SendKey off")
	// ErrNotFound says that no record has a digest. It is package mapper's.
	ErrNotFound = errs.ErrNotFound
)

// clientError is an error of the client, with the repeats left out of its text. The original has a
// line for each millisecond that the client waited for a connection.
type clientError struct{ cause as.Error }

func (e clientError) Unwrap() error { return e.cause }

func (e clientError) Error() string {
	var all string
	for err := error(e.cause); err != nil; err = errors.Unwrap(err) {
		if text := ownText(err); !strings.Contains(all, text) {
			all += ": " + text
		}
	}
	return strings.TrimPrefix(all, ": ")
}

// ownText describes one error of a chain, without those that it wraps.
func ownText(err error) string {
	link, ok := err.(*as.AerospikeError) //nolint:errorlint // this link alone
	switch {
	case !ok:
		return err.Error()
	case link.Unwrap() == nil && link.ResultCode < types.OK: // raised by the client, with a text of its own
		_, text, _ := strings.Cut(link.Error(), fmt.Sprintf("Node: %s: ", link.Node))
		return text
	}
	return types.ResultCodeToString(link.ResultCode)
}

// resultCode returns the code of a request's last try. The client's Matches also looks at earlier
// tries.
func resultCode(err error) types.ResultCode {
	if e, ok := errors.AsType[*as.AerospikeError](err); ok {
		return e.ResultCode
	}
	return types.OK
}

// explainError turns the client's error into one that callers can test for and act on.
// It is not for a write that is in doubt.
func explainError(cause as.Error) error {
	if cause == nil {
		return nil
	}
	if isOutage(cause) {
		return remote.Unavailable(clientError{cause})
	}
	err := clientError{cause}
	switch resultCode(cause) {
	case types.KEY_MISMATCH:
		return stores.Errorf(ErrKeyMismatch,
			"%w (KEY_MISMATCH): another client stored a different key under this key's digest", err)
	case types.RECORD_TOO_BIG:
		return stores.Errorf(stores.ErrTooLarge, "%w: raise the namespace's max-record-size", err)
	case types.KEY_BUSY:
		return fmt.Errorf("%w: more requests wait for one record than the namespace's transaction-pending-limit", err)
	default:
		return err
	}
}

// isOutage reports whether a request's last try found no node that could serve it.
func isOutage(err as.Error) bool {
	// A refused login or certificate comes as the cause of a failure to connect.
	if err.Matches(types.NOT_AUTHENTICATED, types.INVALID_USER, types.INVALID_PASSWORD, types.EXPIRED_PASSWORD,
		types.INVALID_CREDENTIAL, types.SECURITY_NOT_ENABLED, types.CLUSTER_NAME_MISMATCH_ERROR) ||
		strings.Contains(err.Error(), "tls: ") {
		return false
	}
	switch resultCode(err) {
	case types.TIMEOUT, types.NETWORK_ERROR, types.NO_RESPONSE, types.INVALID_NODE_ERROR, types.SERVER_NOT_AVAILABLE,
		types.PARTITION_UNAVAILABLE, types.MAX_ERROR_RATE, types.NO_AVAILABLE_CONNECTIONS_TO_NODE, types.DEVICE_OVERLOAD:
		return true
	case types.MAX_RETRIES_EXCEEDED:
		return err.Matches(types.TIMEOUT, types.NETWORK_ERROR, types.INVALID_NODE_ERROR, types.PARTITION_UNAVAILABLE)
	default:
		return remote.Unreachable(err)
	}
}

// neverSent reports whether a request failed because there was no node to send it to. The client
// marks such a write as in doubt, since it counts tries and not sends.
func neverSent(err as.Error) bool {
	return err.Matches(types.INVALID_NODE_ERROR, types.INVALID_NAMESPACE, types.SERVER_NOT_AVAILABLE, types.MAX_ERROR_RATE) &&
		!err.Matches(types.TIMEOUT, types.NETWORK_ERROR, types.PARSE_ERROR)
}

// isMissingOrFiltered reports whether a request found no record, or one that its filter refused.
func isMissingOrFiltered(err error) bool {
	return err != nil && (resultCode(err) == types.KEY_NOT_FOUND_ERROR || resultCode(err) == types.FILTERED_OUT)
}

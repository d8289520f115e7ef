package aerospike

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/kvmap/kvmap/stores"
)

// defaultMaxRecord is the limit of a node whose max-record-size is not set.
const defaultMaxRecord = 1 << 20

var infoPolicy = &as.InfoPolicy{Timeout: requestTimeout}

// info returns each node's answer to a command. There is at least one.
func (s *store) info(ctx context.Context, command string) ([]string, error) {
	answers, err := await(ctx, s.clientRef, func() (answers []string, _ error) {
		for _, node := range s.client.GetNodes() {
			answer, err := node.RequestInfo(infoPolicy, command)
			if err != nil {
				return nil, explainError(err)
			}
			answers = append(answers, answer[command])
		}
		if len(answers) == 0 {
			return nil, explainError(as.ErrClusterIsEmpty)
		}
		return answers, nil
	})
	if err != nil {
		return nil, fmt.Errorf("ask Aerospike for %s: %w", command, err)
	}
	return answers, nil
}

// parseInfoFields splits an answer of NAME=VALUE pairs.
func parseInfoFields(answer, separator string) map[string]string {
	values := map[string]string{}
	for field := range strings.SplitSeq(answer, separator) {
		name, value, _ := strings.Cut(field, "=")
		values[name] = value
	}
	return values
}

// namespaceSettings returns the namespace's configuration on each node that has it.
func (s *store) namespaceSettings(ctx context.Context) ([]map[string]string, error) {
	answers, err := s.info(ctx, "namespace/"+s.namespace)
	if err != nil {
		return nil, err
	}
	var nodes []map[string]string
	for _, answer := range answers {
		node := parseInfoFields(answer, ";")
		if node["nsup-period"] != "" { // every namespace has this setting
			nodes = append(nodes, node)
		}
	}
	if len(nodes) > 0 {
		return nodes, nil
	}
	if answers, err = s.info(ctx, "namespaces"); err != nil {
		return nil, err
	}
	return nil, stores.Errorf(stores.ErrInvalid,
		"the Aerospike cluster has no namespace %s: it has %q", s.namespace, strings.Split(answers[0], ";"))
}

// maxRecordSize returns the lowest limit of any node.
func (s *store) maxRecordSize(ctx context.Context) (int, error) {
	nodes, err := s.namespaceSettings(ctx)
	if err != nil {
		return 0, err
	}
	sizes := make([]int, len(nodes))
	for i, node := range nodes {
		sizes[i], _ = strconv.Atoi(node["max-record-size"])
		if sizes[i] == 0 { // unset
			sizes[i] = defaultMaxRecord
		}
	}
	return slices.Min(sizes), nil
}

// refusesTTL reports whether some node is set to refuse records with a TTL, which is one cause of a
// forbidden write.
func (s *store) refusesTTL(ctx context.Context) bool {
	nodes, _ := s.namespaceSettings(ctx) // without an answer, the write's own error stands
	return slices.ContainsFunc(nodes, func(node map[string]string) bool {
		return node["nsup-period"] == "0" && node["allow-ttl-without-nsup"] != "true"
	})
}

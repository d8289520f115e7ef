package main

import (
	"fmt"
	"io"
)

// printMisses lists the results that fall short of their targets.
func printMisses(out io.Writer, sections []*section) {
	var misses []string
	for _, s := range sections {
		for _, r := range s.rows {
			for _, miss := range s.misses(r) {
				misses = append(misses, fmt.Sprintf("%s: %s: %s", s.title, r.name, miss))
			}
		}
	}
	fmt.Fprintf(out, "\nMissed targets: %d\n", len(misses))
	for _, miss := range misses {
		fmt.Fprintln(out, "- "+miss)
	}
}

func (s *section) misses(r row) []string {
	var misses []string
	for _, t := range r.targets {
		own, best, ok := r.compare(t)
		least := t.least(s)
		if !ok || least == 0 {
			continue
		}
		if lead := best.value() / own.value(); lead < least {
			misses = append(misses, fmt.Sprintf("%s leads by %.2f×, target %s", t.contender, lead, threeDigits(least)))
		}
		if own.p99 > best.p99 {
			misses = append(misses, fmt.Sprintf("%s has a 99th percentile of %s, and the fastest peer %s",
				t.contender, formatTime(own.p99), formatTime(best.p99)))
		}
	}
	if own := r.cells[onBolt]; own.alone > 0 && own.slowdown() > mostSlowdown {
		misses = append(misses, fmt.Sprintf("%s takes %.2f× as long as alone, target %v", onBolt, own.slowdown(), mostSlowdown))
	}
	return misses
}

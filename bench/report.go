package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// section is one table of the report.
type section struct {
	title       string
	fullTargets bool
	charted     bool
	columns     []string
	rows        []row
}

type row struct {
	operation
	cells map[string]cell
}

// cell is one contender's result. A size has bytes in place of a time.
type cell struct {
	time   time.Duration
	allocs float64
	bytes  int64
	p99    time.Duration // of a call's latency, where that is measured
	alone  time.Duration // of a read that was timed beside a writer
	// leftOut is set in place of a result, to one of the reasons below.
	leftOut string
}

// The reasons for which a peer has no result.
const (
	slowLoad = "left out: load"
	fullScan = "left out: scans"
)

var footnotes = map[string]string{
	slowLoad: "the peer's load was too slow to end within the time limit, and was stopped",
	fullScan: "the peer reads a whole table or index for each call, and so is timed only up to 100,000 users",
}

// value is the time or the size, whichever the cell has.
func (c cell) value() float64 { return float64(c.time) + float64(c.bytes) }

func (c cell) slowdown() float64 { return float64(c.time) / float64(c.alone) }

// compare returns the results of a target's contender and of its best peer, if both have one.
func (r row) compare(t target) (own, best cell, ok bool) {
	for _, peer := range t.peers {
		c := r.cells[peer]
		if c.value() > 0 && (best.value() == 0 || c.value() < best.value()) {
			best = c
		}
	}
	own = r.cells[t.contender]
	return own, best, own.value() > 0 && best.value() > 0
}

// leads says how many times better than the best peer kvmap is in a row.
func (r row) leads() string {
	var parts []string
	for _, t := range r.targets {
		own, best, ok := r.compare(t)
		if !ok {
			continue
		}
		lead := fmt.Sprintf("%s %.2f×", strings.TrimPrefix(t.contender, "kvmap/"), best.value()/own.value())
		if own.p99 > 0 {
			lead += fmt.Sprintf(" / %.2f×", float64(best.p99)/float64(own.p99))
		}
		parts = append(parts, lead)
	}
	return strings.Join(parts, ", ")
}

// threeDigits formats a number to three significant digits, without an exponent.
func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (c cell) String() string {
	switch {
	case c.value() == 0:
		return c.leftOut
	case c.bytes > 0:
		return threeDigits(float64(c.bytes)/1e6) + " MB"
	case c.p99 > 0:
		return formatTime(c.time) + " / " + formatTime(c.p99)
	case c.alone > 0:
		return fmt.Sprintf("%s, %.2f× alone", formatTime(c.time), c.slowdown())
	}
	return formatTime(c.time)
}

func formatTime(d time.Duration) string {
	if d >= time.Millisecond {
		return threeDigits(d.Seconds()*1e3) + " ms"
	}
	return threeDigits(d.Seconds()*1e6) + " µs"
}

// print writes the section's table, unless it has no rows.
func (s *section) print(out io.Writer, withAllocs bool) {
	if len(s.rows) == 0 {
		return
	}
	var reasons []string
	rows := make([][]string, len(s.rows))
	for i, r := range s.rows {
		rows[i] = []string{r.name}
		for _, name := range s.columns {
			c := r.cells[name]
			text := c.String()
			if withAllocs && c.allocs > 0 {
				text += fmt.Sprintf(" (%.0f)", c.allocs)
			}
			if c.leftOut != "" && !slices.Contains(reasons, c.leftOut) {
				reasons = append(reasons, c.leftOut)
			}
			rows[i] = append(rows[i], text)
		}
		rows[i] = append(rows[i], r.leads())
	}
	unit := "time"
	if s.rows[0].kind == kindYCSB {
		unit += " / 99th percentile"
	}
	if withAllocs {
		unit += " (allocations)"
	}
	printTable(out, s.title, slices.Concat([]string{unit}, s.columns, []string{"lead over the best peer"}), rows)
	for _, reason := range reasons {
		fmt.Fprintf(out, "\n%q: %s.\n", reason, footnotes[reason])
	}
}

// printTable writes a table in Markdown, aligned for a terminal too.
func printTable(out io.Writer, title string, header []string, rows [][]string) {
	fmt.Fprintf(out, "\n### %s\n\n", title)
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, cells := range slices.Concat([][]string{header, slices.Repeat([]string{"---"}, len(header))}, rows) {
		fmt.Fprintln(w, "| "+strings.Join(cells, "\t| ")+"\t|")
	}
	w.Flush()
}

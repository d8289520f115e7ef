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
	title   string
	users   int  // 0 for a workload without them
	judged  bool // the targets apply
	columns []string
	rows    []row
}

// targetUsers is the size that the targets are set for.
const targetUsers = 100_000

type row struct {
	operation
	cells map[string]cell
}

// value is the time or the size, whichever the cell has.
func (c cell) value() float64 { return float64(c.time) + float64(c.bytes) }

// bestPeer returns the result of the fastest or smallest peer, if any ran.
func (r row) bestPeer(t target) (best cell, ok bool) {
	for _, peer := range t.peers {
		c, ran := r.cells[peer]
		if ran && (!ok || c.value() < best.value()) {
			best = c
			ok = true
		}
	}
	return best, ok
}

// lead returns the best peer's result divided by the contender's, if both ran.
func (r row) lead(t target) (ratio float64, ok bool) {
	best, peerRan := r.bestPeer(t)
	own, ran := r.cells[t.contender]
	return best.value() / own.value(), ran && peerRan
}

// threeDigits formats a number to three significant digits, without an exponent.
func threeDigits(v float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (c cell) String() string {
	switch {
	case c == cell{}:
		return ""
	case c.bytes > 0:
		return threeDigits(float64(c.bytes)/1e6) + " MB"
	case c.p99 > 0:
		return fmt.Sprintf("%s (%.0f), p99 %s", formatTime(c.time), c.allocs, formatTime(c.p99))
	}
	return fmt.Sprintf("%s (%.0f)", formatTime(c.time), c.allocs)
}

func formatTime(d time.Duration) string {
	if d >= time.Millisecond {
		return threeDigits(d.Seconds()*1e3) + " ms"
	}
	return threeDigits(d.Seconds()*1e6) + " µs"
}

// verdict says how far kvmap leads in a row, and whether that meets each target.
func (s *section) verdict(r row) string {
	var parts []string
	for _, t := range r.targets {
		ratio, ok := r.lead(t)
		if !ok {
			continue
		}
		parts = append(parts, s.judge(strings.TrimPrefix(t.contender, "kvmap/"), ratio, t.ratio))
		if own := r.cells[t.contender]; own.p99 > 0 {
			// The 99th percentile is to be no worse than that of the fastest peer.
			best, _ := r.bestPeer(t)
			parts = append(parts, s.judge("p99", float64(best.p99)/float64(own.p99), 1))
		}
	}
	return strings.Join(parts, ", ")
}

// judge formats a lead, with its target if it has one that applies.
func (s *section) judge(label string, ratio, target float64) string {
	lead := fmt.Sprintf("%s %.2f×", label, ratio)
	switch {
	case !s.judged || target == 0:
		return lead
	case ratio >= target:
		return fmt.Sprintf("%s (target %s)", lead, threeDigits(target))
	}
	return fmt.Sprintf("%s (MISSES %s)", lead, threeDigits(target))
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

func (s *section) print(out io.Writer) {
	rows := make([][]string, len(s.rows))
	for i, r := range s.rows {
		rows[i] = []string{r.name}
		for _, name := range s.columns {
			rows[i] = append(rows[i], r.cells[name].String())
		}
		rows[i] = append(rows[i], s.verdict(r))
	}
	header := slices.Concat([]string{"time (allocations)"}, s.columns, []string{"lead over the best peer"})
	printTable(out, s.title, header, rows)
}

// printGrowth shows how kvmap's time for each record grows with their number.
func printGrowth(out io.Writer, small, large *section) {
	var rows [][]string
	for i, r := range large.rows {
		scale := 1.0
		if r.name == opScan.name || r.name == opSize.name { // these cover every record
			scale = float64(large.users) / float64(small.users)
		}
		cells := []string{r.name}
		for _, name := range []string{onBolt, onPebble} {
			growth := r.cells[name].value() / small.rows[i].cells[name].value() / scale
			verdict := ""
			if growth > 1.5 {
				verdict = " (MISSES)"
			}
			cells = append(cells, fmt.Sprintf("%.2f×%s", growth, verdict))
		}
		rows = append(rows, cells)
	}
	const title = "Cost of a record at 1,000,000 users against 100,000 (target: at most 1.5×)"
	printTable(out, title, []string{"", onBolt, onPebble}, rows)
}

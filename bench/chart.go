package main

import (
	"errors"
	"html/template"
	"math"
	"os"
	"strings"
)

// bar is an operation's lead over the best peer.
type bar struct {
	Label, Store string
	Ratio        float64
	Y, Width     float64
}

// The scale is logarithmic, from half to chartMost times the peer's speed.
const (
	chartLeft  = 370
	chartWidth = 400
	chartMost  = 32
)

func chartLength(ratio float64) float64 {
	return math.Round(chartWidth * math.Log2(2*min(max(ratio, 0.5), chartMost)) / math.Log2(2*chartMost))
}

var chart = template.Must(template.New("").Funcs(template.FuncMap{
	"x":     func(length float64) float64 { return chartLeft + length },
	"along": chartLength,
}).Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{{.Height}}" font-family="sans-serif" font-size="13">
<rect width="800" height="{{.Height}}" fill="#fff"/>
<text x="12" y="24" font-size="15" font-weight="bold">kvmap's speed against the fastest peer at each operation, {{.Title}}</text>
{{range .Ticks}}<line x1="{{x (along .)}}" x2="{{x (along .)}}" y1="54" y2="{{$.Height}}" stroke="{{if eq . 1.0}}#333{{else}}#ddd{{end}}"/>
<text x="{{x (along .)}}" y="48" text-anchor="middle" fill="#555">{{.}}×</text>
{{end}}{{range .Bars}}<g transform="translate(0 {{.Y}})">
<text x="{{x -8}}" y="13" text-anchor="end">{{.Label}} ({{.Store}})</text>
<rect x="{{x 0}}" width="{{.Width}}" height="17" fill="{{if eq .Store "bolt"}}#2a7ab0{{else}}#d9822b{{end}}" opacity="0.85"/>
<text x="{{x .Width}}" dx="6" y="13">{{printf "%.1f" .Ratio}}×</text>
</g>
{{end}}</svg>
`))

// writeChart draws the lead in each row that has a target.
func writeChart(path string, s *section) error {
	var bars []bar
	y := 60.0
	for _, store := range []string{onBolt, onPebble} {
		for _, r := range s.rows {
			for _, t := range r.targets {
				if t.contender != store || t.ratio == 0 || r.name == opSize.name {
					continue
				}
				own, best, ok := r.compare(t)
				if !ok {
					continue
				}
				ratio := best.value() / own.value()
				name := strings.TrimPrefix(store, "kvmap/")
				bars = append(bars, bar{Label: r.name, Store: name, Ratio: ratio, Y: y, Width: chartLength(ratio)})
				y += 24
			}
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	err = chart.Execute(file, chartData{Title: s.title, Height: y + 6, Ticks: []float64{1, 2, 4, 8, 16}, Bars: bars})
	return errors.Join(err, file.Close())
}

// chartData is what the template draws.
type chartData struct {
	Title  string
	Height float64
	Ticks  []float64
	Bars   []bar
}

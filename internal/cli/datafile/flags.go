package datafile

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/kvmap/kvmap/internal/cli/infer"
	"github.com/kvmap/kvmap/internal/cli/spelling"
	"github.com/kvmap/kvmap/internal/cli/table"
	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/jsondoc"
	"github.com/kvmap/kvmap/internal/format/shape"
	"github.com/kvmap/kvmap/internal/gotype/tag"
)

// Flags is what the user has said of a file, as typed.
type Flags struct {
	Entity string
	Create bool
	Format string
	Schema SchemaFlags
	Table  TableFlags
	Values ValueFlags
}

// SchemaFlags shape a new entity.
type SchemaFlags struct {
	Key                     []string
	AutoKey                 bool
	Types, Indexes, Uniques []string
}

// TableFlags say how a table is laid out.
type TableFlags struct {
	Delimiter                       string
	HeaderLine, FirstLine, LastLine int
	NoHeader, NoQuotes, ShortRows   bool
}

// ValueFlags say where the values are, and how they are written.
type ValueFlags struct {
	Encoding, Array, Decimal, DateOrder string
	Nulls                               []string
	DropZeros                           bool
}

// settings is Flags once they are checked.
type settings struct {
	Create           bool
	Format, Encoding string
	// Array is the path to the records in a JSON object. A dot stands for the object itself.
	Array string
	// Custom says that ValueFlags has something set.
	Custom bool
	Infer  infer.Options
	Table  table.Options
}

// The formats.
const (
	formatCSV   = "csv"
	formatTSV   = "tsv"
	formatJSON  = "json"
	formatLines = "jsonl"
)

func isTable(format string) bool { return format == formatCSV || format == formatTSV }

// The values of flags.
var (
	formats = map[string]string{formatCSV: formatCSV, formatTSV: formatTSV, formatJSON: formatJSON, formatLines: formatLines}
	marks   = map[string]spelling.Mark{"point": spelling.Point, ".": spelling.Point, "comma": spelling.Comma, ",": spelling.Comma}
	orders  = map[string]spelling.Order{"dmy": spelling.DayFirst, "mdy": spelling.MonthFirst}
	kinds   = map[string]shape.Kind{
		"string": shape.String, "text": shape.String, "bool": shape.Bool, "bytes": shape.Bytes, "json": shape.JSON, "addr": shape.Addr,
		"int": shape.Int64, "int64": shape.Int64, "int32": shape.Int32, "uint64": shape.Uint64, "bigint": shape.BigInt,
		"float": shape.Float64, "float64": shape.Float64, "decimal": shape.Decimal,
		"time": shape.Time, "date": shape.Date, "datetime": shape.DateTime, "timeofday": shape.TimeOfDay,
	}
	delimiters = map[string]byte{"tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "space": ' '}
)

func invalid(format string, args ...any) error { return errs.New(errs.ErrInvalid, format, args...) }

// lookUp returns what a flag's value stands for, or the zero value if that is empty.
func lookUp[T any](flag, value string, known map[string]T) (T, error) {
	found, ok := known[strings.ToLower(value)]
	if !ok && value != "" {
		return found, invalid("%s has %q: give one of %q", flag, value, slices.Sorted(maps.Keys(known)))
	}
	return found, nil
}

func isSet[T any](flags T) bool { return !reflect.ValueOf(flags).IsZero() }

func (f Flags) check(input jsondoc.Input) (s settings, err error) {
	s = settings{Create: f.Create && f.Entity != "", Array: f.Values.Array, Custom: isSet(f.Values)}
	if isSet(f.Schema) && !s.Create {
		return s, invalid("--key, --auto-key, --type, --index and --unique shape a new entity, so they need --create and --entity")
	}
	if s.Create {
		if err := tag.CheckEntity(f.Entity); err != nil {
			return s, err
		}
	}
	if s.Format, err = lookUp("--format", f.Format, formats); err != nil {
		return s, err
	}
	if s.Encoding, err = f.Values.encoding(); err != nil {
		return s, err
	}
	if s.Infer, err = f.Schema.options(); err != nil {
		return s, err
	}
	s.Infer.Entity = f.Entity
	if s.Infer.Style, err = f.Values.style(input); err != nil {
		return s, err
	}
	s.Infer.Style.DropZeros = f.Values.DropZeros || s.Create // where only --type makes 01234 a number
	s.Table, err = f.Table.options()
	return s, err
}

// checkFormat refuses the flags that would have no effect on a format.
func (f Flags) checkFormat(format string) error {
	switch {
	case isTable(format) && f.Values.Array != "":
		return invalid("--array is for JSON, and the input is read as %s: give --format json if it is not", format)
	case !isTable(format) && isSet(f.Table):
		return invalid("a flag for tables is given, and the input is read as JSON: give --format csv if it is not")
	}
	return nil
}

func (f SchemaFlags) options() (infer.Options, error) {
	opts := infer.Options{Key: f.Key, AutoKey: f.AutoKey, Types: map[string]shape.Kind{}}
	if f.AutoKey && len(f.Key) > 0 {
		return opts, invalid("--key and --auto-key contradict each other")
	}
	for _, setting := range f.Types {
		i := strings.LastIndexByte(setting, '=')
		if i < 0 || i == len(setting)-1 {
			return opts, invalid("--type has %q: write COLUMN=TYPE, as in zip=string", setting)
		}
		kind, err := lookUp("--type", setting[i+1:], kinds)
		if err != nil {
			return opts, err
		}
		opts.Types[setting[:i]] = kind
	}
	for _, columns := range f.Indexes {
		opts.Indexes = append(opts.Indexes, strings.Split(columns, "+"))
	}
	for _, columns := range f.Uniques {
		opts.Uniques = append(opts.Uniques, strings.Split(columns, "+"))
	}
	return opts, nil
}

// encoding returns the standard name of the encoding, or "".
func (f ValueFlags) encoding() (string, error) {
	if f.Encoding == "" {
		return "", nil
	}
	encoding, err := htmlindex.Get(f.Encoding)
	if err != nil {
		return "", invalid("--encoding has %q: give the like of windows-1252, iso-8859-2 or shift_jis", f.Encoding)
	}
	return htmlindex.Name(encoding)
}

func (f ValueFlags) style(input jsondoc.Input) (style spelling.Style, err error) {
	style = spelling.Style{Zone: input.Zone, Nulls: f.Nulls, NullAsZero: input.NullAsZero, PreferPoint: true}
	if style.Mark, err = lookUp("--decimal", f.Decimal, marks); err != nil {
		return style, err
	}
	style.Order, err = lookUp("--date-order", f.DateOrder, orders)
	return style, err
}

func (f TableFlags) options() (table.Options, error) {
	opts := table.Options{
		Delimiter: delimiters[f.Delimiter], NoQuotes: f.NoQuotes, NoHeader: f.NoHeader, ShortRows: f.ShortRows,
		HeaderLine: f.HeaderLine, FirstLine: f.FirstLine, LastLine: f.LastLine,
	}
	if len(f.Delimiter) == 1 && f.Delimiter[0] < utf8.RuneSelf && !strings.ContainsAny(f.Delimiter, "\"\r\n") {
		opts.Delimiter = f.Delimiter[0]
	}
	switch {
	case f.Delimiter != "" && opts.Delimiter == 0:
		return opts, invalid("--delimiter has %q: give tab, or one ASCII character other than a quote", f.Delimiter)
	case min(f.HeaderLine, f.FirstLine, f.LastLine) < 0:
		return opts, invalid("lines count from 1")
	case f.NoHeader && f.HeaderLine > 0:
		return opts, invalid("--no-header and --header-line contradict each other")
	}
	return opts, nil
}

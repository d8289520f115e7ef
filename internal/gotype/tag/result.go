package tag

// Result is the tag of a field in the result of a Select.
type Result struct {
	// Option is "-", "from", "count", "sum", "avg", "min" or "max", or empty if there is no tag.
	Option string
	// Path is the option's value.
	Path string
}

var resultOptions = []string{"-", "from=", "count", "sum=", "avg=", "min=", "max="}

// ParseResult parses the tag of a field in the result of a Select.
func ParseResult(text string) (Result, error) {
	options, err := split(text, resultOptions, nil)
	if err != nil || len(options) == 0 {
		return Result{}, err
	}
	if len(options) > 1 {
		return Result{}, invalid("tags %s and %s contradict each other", options[0].name, options[1].name)
	}
	return Result{Option: options[0].name, Path: options[0].value}, nil
}

package damage

import "fmt"

// outcome is what a trial saw, from best to worst.
type outcome int

const (
	harmless outcome = iota
	refused          // by Open or Register
	corrupt          // a call gave ErrCorrupt, and none a wrong answer
	hidden           // a call left records out, or miscounted, without an error
	older            // a call gave a record that has since been replaced or deleted

	// The rest are faults.
	unexplained // an error that does not say that the store is damaged
	wrong       // a record never written under its key, one that does not match the query, or one twice
	tooMuchMemory
	crashed
	hung
	outcomes
)

func (o outcome) String() string {
	return [outcomes]string{
		"harmless", "refused", "ErrCorrupt", "hidden", "older", "unexplained error", "wrong record", "too much memory", "crash", "hang",
	}[o]
}

// verdict is the worst outcome of a trial.
type verdict struct {
	Outcome outcome
	Detail  string
	// Reported says that Verify gave a problem or ErrCorrupt.
	Reported bool
}

func (v *verdict) note(o outcome, format string, args ...any) {
	if o > v.Outcome {
		v.Outcome = o
		v.Detail = fmt.Sprintf(format, args...)
	}
}

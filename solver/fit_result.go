package solver

import (
	"encoding/json"

	"github.com/dpgpd/dpgpd/envs"
)

// Log is a CSV file of a plant, as docs/fitting.md describes it. Its Name appears in errors.
type Log struct {
	Name string
	Text []byte
}

// FitSettings say what a problem's [fit] is fitted to.
type FitSettings struct {
	Logs []Log
	// Validation holds logs that only measure the error. Without any, the end of the Logs stands in.
	Validation []Log
	// Map gives the column of each name that has another in the logs.
	Map map[string]string
	// Table settles what the files leave open, with the keys decimal, skip and missing of a [data] entry.
	Table map[string]any
	Seed  uint64
	// Progress, if not nil, is told of each stage.
	Progress func(stage string)
}

// FitResult is a fitted model.
type FitResult struct {
	Format  int    `json:"format"`
	Problem string `json:"problem"`
	Backend string `json:"backend"`
	// Rows counts those of the Logs.
	Rows   int                    `json:"rows"`
	Params map[string]FittedParam `json:"params"`
	// Confounded lists groups of the params' elements that the logs cannot tell apart. A group of one has no effect on them.
	Confounded [][]string `json:"confounded"`
	// Fit, Validation and HeldOut have each measured name's error in a free run. Of the last two, one is nil:
	// HeldOut is measured on the end of the Logs, by a fit that had not yet seen it.
	Fit        map[string]Misfit `json:"fit"`
	Validation map[string]Misfit `json:"validation,omitempty"`
	HeldOut    map[string]Misfit `json:"held_out,omitempty"`
	// Restart is the rows after which a free run of an unstable plant starts again, and 0 if it never does.
	Restart int      `json:"restart,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	Seconds float64  `json:"seconds"`

	// Free and Measured have the names in the problem's order.
	Free, Measured []string `json:"-"`
	// Text is the fitted problem file, and Fitted its problem.
	Text   []byte        `json:"-"`
	Fitted *envs.Problem `json:"-"`
	// Runs has a free run of each experiment.
	Runs []FreeRun `json:"-"`
}

// FittedParam is a param's estimate. An element that the logs leave open has an infinite StdErr.
type FittedParam struct {
	Value  Numbers `json:"value"`
	StdErr Numbers `json:"stderr"`
}

// Misfit is how far a free run is from the readings.
type Misfit struct {
	RMS Numbers `json:"rms"`
}

// Numbers is a value's elements, row by row. In JSON it is a number, a list, or a list of rows.
type Numbers struct {
	Elements []Number
	// Columns is 0 but for a matrix.
	Columns int
}

// MarshalJSON implements json.Marshaler.
func (n Numbers) MarshalJSON() ([]byte, error) {
	if len(n.Elements) == 1 {
		return json.Marshal(n.Elements[0])
	}
	if n.Columns == 0 {
		return json.Marshal(n.Elements)
	}
	var rows [][]Number
	for first := 0; first < len(n.Elements); first += n.Columns {
		rows = append(rows, n.Elements[first:first+n.Columns])
	}
	return json.Marshal(rows)
}

// FreeRun is an experiment, and what the fitted model makes of its actions.
type FreeRun struct {
	Name       string
	Validation bool
	// Dt is the time between rows, or 0.
	Dt float64
	// Names has each measured element, with a column in Measured and in Simulated. A lost reading is NaN, and so is
	// Simulated until the first logged action of a delay arrives.
	Names               []string
	Measured, Simulated [][]float64
	// Actions has a column for each of the ActionNames.
	ActionNames []string
	Actions     [][]float64
}

// Package plantlog reads logs of a plant: a row for each step, with the actions taken and what was measured before them.
package plantlog

// Columns names, element by element, what a problem takes from a log.
type Columns struct {
	// A log must have all the Actions and all the Measured, and may have any of the Noises.
	Actions, Measured, Noises []string
	// Dt is the time between two rows, or 0 if the problem states none.
	Dt float64
}

// Experiment is one unbroken stretch of a log. Each list has a column for each name in Columns.
type Experiment struct {
	// Name is the file's, with the episode if the file has several.
	Name string
	Rows int
	// A lost reading is NaN. A noise that the log lacks has a nil column.
	Actions, Measured, Noises [][]float64
}

package solver_test

import "github.com/dpgpd/dpgpd/solver"

// Users' programs compare settings and key maps by them. This compiles only while they can.
var _ map[solver.Settings]bool

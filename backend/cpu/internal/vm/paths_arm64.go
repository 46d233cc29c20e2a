package vm

import "github.com/dpgpd/dpgpd/backend/cpu/internal/code"

// The assembly fills these.
var neonHandlers32, neonHandlers64 handlers

//go:noescape
func neonMultiply(block, left, right *float64, lanes, leftRow, leftLane, rightLane int)

// Every arm64 processor that Go runs on has NEON.
func vectorPaths() []*Path {
	return []*Path{{"neon", code.NEON, neonMultiply, &neonHandlers32, &neonHandlers64, nil}}
}

package backendtest

import (
	"slices"
	"testing"

	"github.com/dpgpd/dpgpd/backend/cpu"
	"github.com/dpgpd/dpgpd/envs"
	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

func openPlain(options engine.Options) (engine.Backend, error) { return cpu.Open("plain", options) }

func TestThePlainPathPasses(t *testing.T) { Run(t, openPlain, Light) }

// The other check on the oracle is the tape backend, which shares no compiler with it.
func TestTheOracleFollowsTheDefinition(t *testing.T) {
	s := suite{T: t, opener: openPlain, precision: engine.Float64}
	s.oracle = s.open(1)
	follows := func(p *engine.Program, task engine.Task) {
		task.Lanes = 70
		rows, _ := s.oracleRows(p, task)
		for i, row := range rows {
			if want, _ := p.Trace(task, i, nil); !slices.Equal(row, want) {
				t.Fatalf("lane %d: got %v, want %v", i, row, want)
			}
		}
	}
	for _, name := range envs.BuiltIns() {
		loop, _, task := s.builtIn(name)
		follows(s.compile(loop.Returns()), task)
	}
	for seed := range uint64(16) {
		follows(s.compile(randomScan(seed)), engine.Task{Stream: stream, Params: []float64{0.3, -1.1, 0.85}})
	}
}

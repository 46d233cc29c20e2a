package gap

import (
	"testing"

	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver/internal/certify"
)

func TestAWorstShareOfOneValueIsNoCertainReading(t *testing.T) {
	g := Gap{Signal: model.Signal{Sign: -1, Bound: 0.1, Worst: 0.1}}
	if g.Add(0.1, certify.Estimate{High: 0.5}, 100); g.Readings[0].StdErr != 0.1 {
		t.Errorf("got %+v", g.Readings)
	}
}

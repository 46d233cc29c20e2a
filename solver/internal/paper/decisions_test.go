package paper_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/solver"
)

func TestThePapersMethodsRefuseDecisionsAndShares(t *testing.T) {
	const plant = `discount = 0.9
state = [{name = "x", init = 1, next = "x + u"}]
action = [{name = "u"%s}]
objective = {minimize = "x^2 + u^2"%s}
`
	const decisions = "takes no action with integer, values or per; use the method auto"
	for _, c := range [][3]string{
		{", integer = true", "", decisions}, {", values = [0, 1]", "", decisions}, {", per = 'episode'", "", decisions},
		{"", ", worst = 0.1", "the objective has worst; use the method auto"},
	} {
		for _, method := range solver.Methods(parse(fmt.Sprintf(plant, c[0], c[1])))[1:] {
			if !errors.Is(method.Err, fault.ErrInput) {
				t.Fatalf("%s with%s%s: got %v", method.Method, c[0], c[1], method.Err)
			}
			mentions(t, method.Err.Error(), "the method "+method.Method, c[2])
		}
	}
}

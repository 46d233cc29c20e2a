package export

import (
	"fmt"
	"hash/crc32"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// cDialect avoids fmin and fmax, which drop a NaN.
var cDialect = lane.Dialect{
	Assign: "    const double %s = %s;\n",
	Ops: [lane.NumOps]string{
		lane.Neg: "-%s", lane.Abs: "fabs(%s)", lane.Sqrt: "sqrt(%s)", lane.Exp: "exp(%s)", lane.Log: "log(%s)",
		lane.Sin: "sin(%s)", lane.Cos: "cos(%s)", lane.Tanh: "tanh(%s)", lane.Floor: "floor(%s)",
		lane.Add: "%s + %s", lane.Sub: "%s - %s", lane.Mul: "%s * %s", lane.Div: "%s / %s",
		lane.Pow: "pow(%s, %s)", lane.Atan2: "atan2(%s, %s)",
		lane.Min:  "%[1]s < %[2]s || isnan(%[1]s) ? %[1]s : %[2]s",
		lane.Max:  "%[1]s > %[2]s || isnan(%[1]s) ? %[1]s : %[2]s",
		lane.Less: "%s < %s ? 1.0 : 0.0", lane.LessEq: "%s <= %s ? 1.0 : 0.0", lane.Equal: "%s == %s ? 1.0 : 0.0",
		lane.Select: "%s != 0.0 ? %s : %s",
	},
	Const: literals("NAN", "INFINITY"),
	Input: func(_, index int) string { return fmt.Sprintf("input[%d]", index) },
}

func encodeC(l *feedback.Law, name string) ([]byte, error) {
	s := newSource(l, name, &cDialect)
	// With the contents in the guard, two policies of one name clash loudly, and none is skipped.
	digest := crc32.ChecksumIEEE(fmt.Append(nil, name, s.Statements, s.Outputs, l.Weights, l.Min, l.Max))
	return render("c.tmpl", struct {
		*source
		Digest uint32
	}{s, digest})
}

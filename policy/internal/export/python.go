package export

import (
	"fmt"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// blockValues bounds the intermediate values that the Python export holds at once: 128 MB.
const blockValues = 1 << 24

// numpyDialect divides and raises by NumPy's functions, since Python's operators throw on 1.0/0.0.
var numpyDialect = lane.Dialect{
	Assign: "    %s = %s\n",
	Ops: [lane.NumOps]string{
		lane.Neg: "-%s", lane.Abs: "np.abs(%s)", lane.Sqrt: "np.sqrt(%s)", lane.Exp: "np.exp(%s)", lane.Log: "np.log(%s)",
		lane.Sin: "np.sin(%s)", lane.Cos: "np.cos(%s)", lane.Tanh: "np.tanh(%s)", lane.Floor: "np.floor(%s)",
		lane.Add: "%s + %s", lane.Sub: "%s - %s", lane.Mul: "%s * %s", lane.Div: "np.divide(%s, %s)",
		lane.Pow: "np.power(%s, %s)", lane.Atan2: "np.arctan2(%s, %s)", lane.Min: "np.minimum(%s, %s)", lane.Max: "np.maximum(%s, %s)",
		lane.Less: "np.where(%s < %s, 1.0, 0.0)", lane.LessEq: "np.where(%s <= %s, 1.0, 0.0)", lane.Equal: "np.where(%s == %s, 1.0, 0.0)",
		lane.Select: "np.where(%s != 0.0, %s, %s)",
	},
	Const: literals("np.nan", "np.inf", 64, ""),
	Input: func(port, index int) string {
		return fmt.Sprintf("%s[:, %d]", []string{"x", actionPort: "action"}[port], index)
	},
}

func encodePython(l subject) ([]byte, error) {
	if l.bits != 64 {
		return nil, fault.Input("the python export computes in float64; float32 is for c and onnx")
	}
	dialect, tables, values := numpyDialect, l.Tables(), 2*l.Network().Units()
	dialect.Lookup = func(table *lane.Table, place string) string {
		return fmt.Sprintf("_lookup(_TABLE%d, %s)", feedback.TableNumber(tables, table), place)
	}
	for _, p := range l.Programs() {
		values += len(p.Code)
	}
	if choose := l.Choices.Program(); choose != nil {
		values += len(choose.Code)
	}
	return render("python.tmpl", struct {
		*source
		Block int
	}{newSource(l, &dialect), max(blockValues/values, 1)})
}

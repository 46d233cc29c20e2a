package export

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// cOps avoids fmin and fmax, which drop a NaN. A # is the suffix of the precision: f, or nothing.
var cOps = [lane.NumOps]string{
	lane.Neg: "-%s", lane.Abs: "fabs#(%s)", lane.Sqrt: "sqrt#(%s)", lane.Exp: "exp#(%s)", lane.Log: "log#(%s)",
	lane.Sin: "sin#(%s)", lane.Cos: "cos#(%s)", lane.Tanh: "tanh#(%s)", lane.Floor: "floor#(%s)",
	lane.Add: "%s + %s", lane.Sub: "%s - %s", lane.Mul: "%s * %s", lane.Div: "%s / %s",
	lane.Pow: "pow#(%s, %s)", lane.Atan2: "atan2#(%s, %s)",
	lane.Min:  "%[1]s < %[2]s || isnan(%[1]s) ? %[1]s : %[2]s",
	lane.Max:  "%[1]s > %[2]s || isnan(%[1]s) ? %[1]s : %[2]s",
	lane.Less: "%s < %s ? 1.0# : 0.0#", lane.LessEq: "%s <= %s ? 1.0# : 0.0#", lane.Equal: "%s == %s ? 1.0# : 0.0#",
	lane.Select: "%s != 0.0# ? %s : %s",
}

func encodeC(l subject) ([]byte, error) {
	name := l.Name
	if l.Kept() > 0 && reservedInC(name+"_start") {
		return nil, fault.Input("%q cannot name a c export, since the library has names like %s_start", name, name)
	}
	real, suffix, tables := "double", "", l.Tables()
	if l.bits == 32 {
		inner := *l.Law
		inner.Min, inner.Max = l.BoundsInFloat32()
		real, suffix, l.Law = "float", "f", &inner
	}
	dialect := &lane.Dialect{
		Assign: "    const " + real + " %s = %s;\n",
		Const:  literals("NAN", "INFINITY", l.bits, suffix),
		Input: func(port, index int) string {
			switch {
			case port == actionPort:
				return fmt.Sprintf("outputs[%d]", index)
			case index >= len(l.Inputs):
				return fmt.Sprintf("state->memory[%d]", index-len(l.Inputs))
			default:
				return fmt.Sprintf("input[%d]", index)
			}
		},
		Lookup: func(table *lane.Table, place string) string {
			return fmt.Sprintf("table%d[%s > 0 ? (%[2]s < %d ? (long)%[2]s : %[3]d) : 0]", feedback.TableNumber(tables, table), place, len(table.Values)-1)
		},
	}
	for op, spelling := range cOps {
		dialect.Ops[op] = strings.ReplaceAll(spelling, "#", suffix)
	}
	page := struct {
		*source
		Real   string
		Digest uint32
		Hiding []int
	}{source: newSource(l, dialect), Real: real, Hiding: hidingInputs(l.Law)}
	// With the contents in the guard, two policies of one name clash loudly, and none is skipped.
	digest := crc32.NewIEEE()
	fmt.Fprint(digest, name, real, l.Weights, l.Min, l.Max, l.Initial, l.Hidden, l.Certificate)
	for _, key := range partNames {
		fmt.Fprint(digest, page.Parts[key])
	}
	for _, table := range tables {
		digest.Write(table.Digest[:])
	}
	page.Digest = digest.Sum32()
	return render("c.tmpl", page)
}

// hidingInputs lists the inputs that are not features themselves. Any other leaves no sum of the network finite unless it is.
func hidingInputs(l *feedback.Law) (hiding []int) {
	isFeature := map[int]bool{}
	for _, out := range l.Features.Outputs {
		if in := l.Features.Code[out]; in.Op == lane.Input {
			isFeature[int(in.Index)] = true
		}
	}
	for i := range l.Inputs {
		if !isFeature[i] {
			hiding = append(hiding, i)
		}
	}
	return hiding
}

package lane

import (
	"fmt"
	"strings"
)

// Dialect spells a program in a language with C-like assignments.
type Dialect struct {
	// Assign formats one statement from a name and an expression, with its indent and newline.
	Assign string
	// Ops formats each op from its operands. Use %[1]s and so on to repeat or reorder them.
	Ops [NumOps]string
	// Const and Input must return text that is safe as an operand, so -1 needs parentheses.
	Const func(value float64) string
	Input func(port, index int) string
	// Lookup spells lane.Table.At, for a program that has tables.
	Lookup func(table *Table, place string) string
}

// Print returns the program's statements, and the expression of each output.
// Intermediate values are named prefix0, prefix1 and so on.
func (d *Dialect) Print(p *Program, prefix string) (statements string, outputs []string) {
	var text strings.Builder
	names := make([]string, len(p.Code))
	for i := range p.Code {
		switch in := &p.Code[i]; in.Op {
		case Const:
			names[i] = d.Const(in.Value)
		case Input:
			names[i] = d.Input(int(in.Port), int(in.Index))
		case Lookup:
			names[i] = fmt.Sprint(prefix, i)
			fmt.Fprintf(&text, d.Assign, names[i], d.Lookup(in.Table, names[in.Args[0]]))
		default:
			var operands []any
			for _, arg := range in.Operands() {
				operands = append(operands, names[arg])
			}
			names[i] = fmt.Sprint(prefix, i)
			fmt.Fprintf(&text, d.Assign, names[i], fmt.Sprintf(d.Ops[in.Op], operands...))
		}
	}
	for _, out := range p.Outputs {
		outputs = append(outputs, names[out])
	}
	return text.String(), outputs
}

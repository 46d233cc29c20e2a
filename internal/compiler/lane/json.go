package lane

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// MarshalJSON writes an instruction as one string: "const 0.5", "input 0 3" or "mul 4 7". Text
// keeps every constant exact, NaN and the infinities included, which JSON's numbers would not.
func (in Instr) MarshalJSON() ([]byte, error) {
	words := []string{in.Op.String()}
	switch {
	case in.Op >= NumOps:
		return nil, fmt.Errorf("unknown op %d", in.Op)
	case in.Op == Const:
		words = append(words, strconv.FormatFloat(in.Value, 'g', -1, 64))
	case in.Op == Input:
		words = append(words, fmt.Sprint(in.Port), fmt.Sprint(in.Index))
	}
	for _, arg := range in.Operands() {
		words = append(words, fmt.Sprint(arg))
	}
	return json.Marshal(strings.Join(words, " "))
}

// UnmarshalJSON reads what MarshalJSON writes. Program.Verify checks that the operands exist.
func (in *Instr) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil || !in.parse(strings.Fields(text)) {
		return fmt.Errorf("%.60q is not an instruction", strings.Trim(string(data), `"`))
	}
	return nil
}

func (in *Instr) parse(words []string) bool {
	if len(words) < 2 {
		return false
	}
	*in = Instr{}
	for in.Op < NumOps && in.Op.String() != words[0] {
		in.Op++
	}
	var fields []*int32
	switch in.Op {
	case NumOps:
		return false
	case Const:
		var err error
		in.Value, err = strconv.ParseFloat(words[1], 64)
		return err == nil && len(words) == 2
	case Input:
		fields = []*int32{&in.Port, &in.Index}
	default:
		for i := range in.Operands() {
			fields = append(fields, (*int32)(&in.Args[i]))
		}
	}
	if len(words) != 1+len(fields) {
		return false
	}
	for i, field := range fields {
		number, err := strconv.ParseInt(words[1+i], 10, 32)
		if err != nil {
			return false
		}
		*field = int32(number)
	}
	return true
}

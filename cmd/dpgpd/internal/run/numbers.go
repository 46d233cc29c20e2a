package run

import (
	"encoding/binary"
	"path/filepath"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// numbersPattern matches the files that hold an entry of [data] as it was read: float64s, little-endian, row by row.
const numbersPattern = "numbers-*.f64"

// storedNumbers describes one of them.
type storedNumbers struct {
	model.Data
	SHA256 string `json:"sha256"`
}

func (n storedNumbers) file() string {
	return "numbers-" + filepath.Base(n.SHA256[:min(len(n.SHA256), 16)]) + ".f64"
}

func (n storedNumbers) bytes() []byte {
	data, _ := binary.Append(nil, binary.LittleEndian, n.Values) // it takes any []float64
	return data
}

func numbersOf(spec *model.Spec) (all []storedNumbers) {
	for _, data := range spec.Data {
		n := storedNumbers{Data: data}
		n.SHA256 = digest(n.bytes())
		all = append(all, n)
	}
	return all
}

func (r *Run) readNumbers() error {
	for _, n := range r.numbers {
		data, err := r.readCopy(n.file(), n.SHA256)
		if err != nil {
			return err
		}
		if n.Values = make([]float64, len(data)/8); n.Rows < 1 || len(n.Values) == 0 || n.Rows*len(n.Columns) != len(n.Values) {
			return fault.Input("%s is %w: the shape of %.60q does not fit its numbers", r.Path(RecordFile), errDamaged, n.Name)
		}
		if _, err := binary.Decode(data, binary.LittleEndian, n.Values); err != nil {
			return err
		}
		r.Source.Numbers = append(r.Source.Numbers, n.Data)
	}
	return nil
}

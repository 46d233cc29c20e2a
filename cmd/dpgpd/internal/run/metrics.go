package run

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/model"
	"github.com/dpgpd/dpgpd/solver"
)

// extent identifies the part of metrics.csv that a checkpoint accounts for.
type extent struct {
	Bytes int64  `json:"bytes"`
	CRC32 uint32 `json:"crc32"`
}

// isIn reports whether the file still begins with those bytes.
func (e extent) isIn(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.CopyN(sum, file, e.Bytes)
	return err == nil && sum.Sum32() == e.CRC32
}

// metrics gathers rows, and adds them to the file at each checkpoint.
type metrics struct {
	path    string
	written extent
	pending []byte
}

// valueColumns names an iterate's values. Users' names follow a prefix, so that none is a formula to a
// spreadsheet, or the name of another column.
func valueColumns(spec *model.Spec) []string {
	columns := []string{"objective"}
	for _, prefix := range []string{"constraint.", "multiplier."} {
		for _, constraint := range spec.Constraints() {
			columns = append(columns, prefix+constraint.Name)
		}
	}
	return columns
}

// newMetrics starts a file afresh.
func newMetrics(path string, spec *model.Spec) metrics {
	columns := append([]string{"iteration", "env_steps"}, valueColumns(spec)...)
	var header bytes.Buffer
	_ = csv.NewWriter(&header).WriteAll([][]string{columns}) // a buffer takes any write
	return metrics{path: path, pending: header.Bytes()}
}

func (m *metrics) add(it solver.Iterate) {
	row := strconv.AppendInt(m.pending, int64(it.Iteration), 10)
	row = strconv.AppendInt(append(row, ','), it.EnvSteps, 10)
	for _, values := range [][]float64{{it.Objective}, it.Constraints, it.Multipliers} {
		for _, value := range values {
			if row = append(row, ','); !math.IsNaN(value) && !math.IsInf(value, 0) {
				row = strconv.AppendFloat(row, value, 'g', -1, 64)
			}
		}
	}
	m.pending = append(row, '\n')
}

// flush writes the pending rows in place of any that a killed process added after its last checkpoint.
func (m *metrics) flush() error {
	file, err := os.OpenFile(m.path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(m.written.Bytes); err != nil {
		return err
	}
	if _, err := file.WriteAt(m.pending, m.written.Bytes); err != nil {
		_ = file.Truncate(m.written.Bytes) // leave no half row on a full disk
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	m.written = extent{m.written.Bytes + int64(len(m.pending)), crc32.Update(m.written.CRC32, crc32.IEEETable, m.pending)}
	m.pending = m.pending[:0]
	return nil
}

// maxHistory bounds the memory that the longest run's history takes.
const maxHistory = 1 << 18

// History reads metrics.csv. Of a very long run it keeps evenly spaced rows, and the last.
func (r *Run) History() ([]solver.Iterate, error) {
	file, err := os.Open(r.Path(MetricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	history, err := readHistory(csv.NewReader(file))
	if err != nil {
		return nil, fault.Input("%s is %w: %w", r.Path(MetricsFile), errDamaged, err)
	}
	return history, nil
}

func readHistory(rows *csv.Reader) (history []solver.Iterate, err error) {
	rows.ReuseRecord = true
	_, err = rows.Read() // the header
	for count, stride := 0, 1; err == nil; count++ {
		var row []string
		var it solver.Iterate
		if row, err = rows.Read(); err != nil {
			break
		}
		if it, err = parseRow(row); err != nil {
			break
		}
		if count > 0 && (count-1)%stride != 0 {
			history = history[:len(history)-1] // it was kept only for being the last
		} else if len(history) > maxHistory {
			history, stride = everyOther(history), 2*stride
		}
		history = append(history, it)
	}
	// A last row may be half written: the run is at it now, or was killed at it.
	if _, next := rows.Read(); errors.Is(next, io.EOF) {
		return history, nil
	}
	return nil, err
}

func everyOther(history []solver.Iterate) []solver.Iterate {
	kept := history[:0]
	for pair := range slices.Chunk(history, 2) {
		kept = append(kept, pair[0])
	}
	return kept
}

func parseRow(row []string) (it solver.Iterate, err error) {
	const leading = 3 // iteration, env_steps and objective
	if len(row) < leading || (len(row)-leading)%2 != 0 {
		return it, fmt.Errorf("it has %d columns", len(row))
	}
	values := make([]float64, len(row))
	for i, cell := range row {
		if values[i], err = strconv.ParseFloat(cmp.Or(cell, "NaN"), 64); err != nil {
			return it, fmt.Errorf("%.40q is not a number", cell)
		}
	}
	split := leading + (len(row)-leading)/2
	return solver.Iterate{
		Iteration: int(values[0]), EnvSteps: int64(values[1]), Objective: values[2],
		Constraints: values[leading:split:split], Multipliers: values[split:],
	}, nil
}

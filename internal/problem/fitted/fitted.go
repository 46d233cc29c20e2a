// Package fitted is what a fit adds to a problem file: its [fitted] table. Elements of variables go by
// their names, as in x or p[1], so that the rest of the file may still change.
package fitted

import (
	"bytes"

	"github.com/pelletier/go-toml/v2"

	"github.com/dpgpd/dpgpd/internal/compiler/graph"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
)

// Model is the table. Its numbers are float32, which keeps the file short.
type Model struct {
	Rows         int                `toml:"rows" json:"rows"`
	Error        map[string]float32 `toml:"error,inline,omitempty" json:"error" comment:"the rms of a free run, on rows that the fit had not seen"`
	Undetermined []string           `toml:"undetermined,omitempty" json:"undetermined" comment:"params that the log left open"`

	Covered     *Region   `toml:"covered,omitempty" json:"covered" comment:"where the log went, with a margin; widen it to trust the model further"`
	Disturbance *Noise    `toml:"disturbance,omitempty" json:"disturbance" comment:"what the model missed, added to the states at each step"`
	SensorError *Noise    `toml:"sensor_error,omitempty" json:"sensor_error" comment:"what the model missed, added to the states as the policy sees them"`
	Plants      *Table    `toml:"plants,omitempty" json:"plants" comment:"each episode adds one row to the params"`
	Starts      *Table    `toml:"starts,omitempty" json:"starts" comment:"each episode starts at one row"`
	Networks    []Network `toml:"network,omitempty" json:"network"`
}

// Region is a box of states and actions.
type Region struct {
	Of   []string  `toml:"of" json:"of"`
	Low  []float32 `toml:"low" json:"low"`
	High []float32 `toml:"high" json:"high"`
	// Outside is the share of steps that may leave it. With none, the states are held inside.
	Outside float64 `toml:"outside,omitempty" json:"outside" comment:"the share of steps that may leave it"`
}

// Noise has, for each element, a part that lasts and a white one.
type Noise struct {
	Of []string `toml:"of" json:"of"`
	// Lasting and White are standard deviations. Persistence is the lasting part's correlation from one step to the next.
	Lasting     []float32 `toml:"lasting" json:"lasting"`
	Persistence []float32 `toml:"persistence" json:"persistence"`
	White       []float32 `toml:"white" json:"white"`
	// Mix is a square root of the elements' correlation.
	Mix [][]float32 `toml:"mix,multiline" json:"mix"`
	// Positive lists the elements below whose 0 the plant's formulas have no value.
	Positive []string `toml:"positive,omitempty" json:"positive"`
}

// Table has rows that are equally likely.
type Table struct {
	Of   []string    `toml:"of" json:"of"`
	Rows [][]float32 `toml:"rows,multiline" json:"rows"`
}

// Network is an ensemble. Row i of the Plants goes with member i modulo their number.
type Network struct {
	Name string `toml:"name" json:"name"`
	// Each input is held from Low to High, and then measured from its Centre in its Spread.
	Low     []float32   `toml:"low" json:"low"`
	High    []float32   `toml:"high" json:"high"`
	Centre  []float32   `toml:"centre" json:"centre"`
	Spread  []float32   `toml:"spread" json:"spread"`
	Units   []float32   `toml:"units" json:"units"` // of the outputs
	Members [][]float32 `toml:"members,multiline" json:"members"`
}

// Shape is that of a plant's network. A last input of 1 gives the outputs a bias.
func Shape(inputs int, hidden []int, outputs int) lane.Network {
	return lane.Network{Inputs: inputs + 1, Hidden: hidden, Outputs: outputs}
}

// PlantCount is how many plants the episodes are drawn from.
func (m *Model) PlantCount() int {
	count := 1
	if m.Plants != nil {
		count = len(m.Plants.Rows)
	}
	for _, n := range m.Networks {
		count = max(count, len(n.Members))
	}
	return count
}

// TOML is the table's text.
func (m *Model) TOML() ([]byte, error) {
	text, err := toml.Marshal(struct {
		Fitted *Model `toml:"fitted"`
	}{m})
	const header = "[fitted]\n"
	return bytes.Replace(text, []byte(header), []byte(header+"# dpgpd fit wrote this table, and a later fit replaces it.\n"), 1), err
}

// Wide converts numbers for use.
func Wide(values []float32) []float64 { return graph.Convert[float64](values) }

// Narrow converts numbers for storing.
func Narrow(values []float64) []float32 { return graph.Convert[float32](values) }

package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

// stored is the JSON form. Numbers are pointers, since encoding/json would read null as 0.
type stored struct {
	Format      int          `json:"format"`
	Problem     string       `json:"problem"`
	Inputs      []string     `json:"inputs"`
	Definitions []string     `json:"definitions"`
	Actions     []string     `json:"actions"`
	Min         []*float64   `json:"min"`
	Max         []*float64   `json:"max"`
	FeatureKind string       `json:"feature_kind"`
	Features    []string     `json:"features"`
	Weights     [][]*float64 `json:"weights"`
	program

	// Format 4 adds the certificate, format 3 the choices, and format 2 the rest.
	Certificate *certificate `json:"certificate"`
	Choices     []choice     `json:"choices"`

	Hidden        []int        `json:"hidden"`
	HiddenWeights [][]*float64 `json:"hidden_weights"`
	Memory        int          `json:"memory"`
	States        []string     `json:"states"`
	Initial       []*float64   `json:"initial"`
	Base          *program     `json:"base"`
	Limits        *program     `json:"limits"`
	Advance       *program     `json:"advance"`
	Tables        []table      `json:"tables"`
}

func formatOf(l *feedback.Law, stamp *certificate) int {
	if stamp != nil {
		return 4
	}
	if l.Choices != nil {
		return 3
	}
	if l.Linear() && l.Limits == nil && len(l.Tables()) == 0 {
		return 1
	}
	return 2
}

func (s *stored) law() (*feedback.Law, error) {
	seen := len(s.Inputs) + len(s.States)
	l := &feedback.Law{
		Problem: s.Problem, Inputs: s.Inputs, Definitions: s.Definitions, Actions: s.Actions, FeatureKind: s.FeatureKind, FeatureNames: s.Features,
		Min: orElse(s.Min, math.Inf(-1)), Max: orElse(s.Max, math.Inf(1)),
		Choices: restoreChoices(s.Choices), Hidden: s.Hidden, Memory: s.Memory, States: s.States, Initial: orElse(s.Initial, math.NaN()),
		Features: s.restore(s.Tables, seen), Base: s.Base.restore(s.Tables, seen), Limits: s.Limits.restore(s.Tables, seen),
		Advance: s.Advance.restore(s.Tables, seen, len(s.Actions)),
	}
	if err := feedback.CheckNetwork(l.Hidden, l.Memory); err != nil {
		return nil, err
	}
	network := l.Network()
	for i, row := range s.Weights {
		if len(row) != network.Units() {
			return nil, fmt.Errorf("row %d has %d weights for %d features, memories and hidden units", i, len(row), network.Units())
		}
		l.Weights = append(l.Weights, orElse(row, math.NaN())...)
	}
	rows := s.HiddenWeights
	if units := network.Units() - network.Inputs; len(rows) != units {
		return nil, fmt.Errorf("it has %d rows of hidden weights for %d hidden units", len(rows), units)
	}
	for i, layer := range network.Layers() {
		for _, row := range rows[:layer.Rows] {
			if len(row) != layer.Stride {
				return nil, fmt.Errorf("a row of hidden layer %d has %d numbers, where %d weights and a bias belong", i+1, len(row), layer.Columns)
			}
			l.Weights = append(l.Weights, orElse(row, math.NaN())...)
		}
		rows = rows[layer.Rows:]
	}
	if err := l.Verify(); err != nil {
		return nil, err
	}
	if needed := formatOf(l, s.Certificate); needed > s.Format {
		return nil, fmt.Errorf("it says format %d, but has parts of format %d", s.Format, needed)
	}
	return l, nil
}

// certificate is a feedback.Certificate, with the digest of the law that it speaks of.
type certificate struct {
	Status   string     `json:"status"`
	JudgedOn string     `json:"judged_on"`
	Low      []*float64 `json:"low,omitempty"`
	High     []*float64 `json:"high,omitempty"`
	Policy   string     `json:"policy_sha256"`
}

// digestOf hashes the law as it is written with no certificate, so the layout of a file does not count.
func digestOf(l *feedback.Law) (string, error) {
	data, err := marshal(l, nil)
	return fmt.Sprintf("%x", sha256.Sum256(data)), err
}

func storeCertificate(l *feedback.Law, c feedback.Certificate) (stamp *certificate, err error) {
	if c.Status != "" {
		stamp = &certificate{Status: c.Status, JudgedOn: c.JudgedOn, Low: nullIfInfinite(c.Low), High: nullIfInfinite(c.High)}
		stamp.Policy, err = digestOf(l)
	}
	return stamp, err
}

// restore drops the certificate of a law that has been edited since.
func (s *certificate) restore(l *feedback.Law) (none feedback.Certificate, err error) {
	if s == nil {
		return none, nil
	}
	if digest, err := digestOf(l); err != nil || digest != s.Policy {
		return none, err
	}
	c := feedback.Certificate{Status: s.Status, JudgedOn: s.JudgedOn, Low: orElse(s.Low, math.NaN()), High: orElse(s.High, math.NaN())}
	return c, c.Verify(len(l.Inputs))
}

// choice is a feedback.Choice.
type choice struct {
	Integer bool       `json:"integer,omitempty"`
	Values  []*float64 `json:"values,omitempty"`
	Gated   bool       `json:"gated,omitempty"`
	Held    bool       `json:"held,omitempty"`
}

func storeChoices(choices feedback.Choices) (all []choice) {
	for _, c := range choices {
		all = append(all, choice{c.Integer, nullIfInfinite(c.Values), c.Gated, c.Held})
	}
	return all
}

// restoreChoices keeps an empty list apart from none, for Verify to find.
func restoreChoices(all []choice) feedback.Choices {
	if all == nil {
		return nil
	}
	choices := make(feedback.Choices, len(all))
	for i, c := range all {
		if choices[i] = (feedback.Choice{Integer: c.Integer, Gated: c.Gated, Held: c.Held}); c.Values != nil {
			choices[i].Values = append([]float64{}, orElse(c.Values, math.NaN())...)
		}
	}
	return choices
}

// program is a lane program whose tables are stored apart.
type program struct {
	Code    []instruction `json:"code"`
	Outputs []*lane.Ref   `json:"outputs"`
}

func store(p *lane.Program, tables []*lane.Table) program {
	var s program
	for _, in := range p.Code {
		s.Code = append(s.Code, instruction{in, feedback.TableNumber(tables, in.Table)})
	}
	for _, out := range p.Outputs {
		s.Outputs = append(s.Outputs, &out)
	}
	return s
}

// restore leaves a lookup of a table that is not there for Verify to find.
func (s *program) restore(tables []table, ports ...int) *lane.Program {
	if s == nil {
		return nil
	}
	p := &lane.Program{Ports: ports, Outputs: orElse(s.Outputs, -1)}
	for _, in := range s.Code {
		if in.Op == lane.Lookup && in.table >= 0 && in.table < len(tables) {
			in.Table = tables[in.table].Table
		}
		p.Code = append(p.Code, in.Instr)
	}
	return p
}

// instruction adds the spelling of a lookup to those of lane.Instr.
type instruction struct {
	lane.Instr
	table int
}

const lookupSpelling = `"lookup %d in table %d"`

func (in instruction) MarshalJSON() ([]byte, error) {
	if in.Op == lane.Lookup {
		return fmt.Appendf(nil, lookupSpelling, in.Args[0], in.table), nil
	}
	return in.Instr.MarshalJSON()
}

func (in *instruction) UnmarshalJSON(data []byte) error {
	if _, err := fmt.Sscanf(string(data), lookupSpelling, &in.Args[0], &in.table); err != nil {
		return in.Instr.UnmarshalJSON(data)
	}
	in.Op = lane.Lookup
	return nil
}

// table is one string of numbers, since JSON's own cannot be infinite.
type table struct{ *lane.Table }

func (t table) MarshalJSON() ([]byte, error) {
	text := []byte{'"'}
	for _, value := range t.Values {
		text = append(strconv.AppendFloat(text, value, 'g', -1, 64), ' ')
	}
	text[len(text)-1] = '"'
	return text, nil
}

func (t *table) UnmarshalJSON(data []byte) error {
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	var values []float64
	for word := range strings.FieldsSeq(text) {
		value, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return fmt.Errorf("a table holds %.40q, which is not a number", word)
		}
		values = append(values, value)
	}
	t.Table = lane.NewTable(slices.Clip(values))
	return nil
}

func nullIfInfinite(values []float64) []*float64 {
	pointers := make([]*float64, len(values))
	for i := range values {
		if !math.IsInf(values[i], 0) {
			pointers[i] = &values[i]
		}
	}
	return pointers
}

func orElse[T any](pointers []*T, null T) (values []T) {
	for _, pointer := range pointers {
		if pointer == nil {
			pointer = &null
		}
		values = append(values, *pointer)
	}
	return values
}

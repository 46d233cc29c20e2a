package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"golang.org/x/text/encoding/unicode"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/smallfile"
)

const (
	// format is the version of the JSON form.
	format = 1
	// maxFileSize is several times the size of the largest policy that training makes.
	maxFileSize = 64 << 20
)

// stored is the JSON form. Numbers are pointers, since encoding/json would read null as 0.
type stored struct {
	Format      int          `json:"format"`
	Problem     string       `json:"problem"`
	Inputs      []string     `json:"inputs"`
	Actions     []string     `json:"actions"`
	Min         []*float64   `json:"min"`
	Max         []*float64   `json:"max"`
	FeatureKind string       `json:"feature_kind"`
	Features    []string     `json:"features"`
	Weights     [][]*float64 `json:"weights"`
	Code        []lane.Instr `json:"code"`
	Outputs     []*lane.Ref  `json:"outputs"`
}

// Load reads a policy's file, such as the policy.json of a run.
func Load(path string) (*Policy, error) {
	data, err := smallfile.Read(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fault.Input("%s: the file is past the limit of %d MB for a policy", path, maxFileSize>>20)
	}
	if data, err = unicode.UTF8BOM.NewDecoder().Bytes(data); err != nil {
		return nil, fault.Input("%s: %w", path, err)
	}
	p := new(Policy)
	if err := p.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Save writes the file that Load reads, replacing any at that path. If it fails, the old file stays.
func (p *Policy) Save(path string) error {
	data, err := p.MarshalJSON()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, data)
}

// MarshalJSON returns the contents of a policy's file, laid out for people: a line for each key
// and for each row of weights. Every number reads back exactly.
func (p *Policy) MarshalJSON() ([]byte, error) {
	l, err := p.verified()
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	write := func(before string, value any) {
		text.WriteString(before)
		err = errors.Join(err, encoder.Encode(value))
		text.Truncate(text.Len() - len("\n"))
	}
	key := func(name string) string { return ",\n  \"" + name + "\": " }
	write("{\n  \"format\": ", format)
	write(key("problem"), l.Problem)
	write(key("inputs"), l.Inputs)
	write(key("actions"), l.Actions)
	write(key("min"), nullIfInfinite(l.Min))
	write(key("max"), nullIfInfinite(l.Max))
	write(key("feature_kind"), l.FeatureKind)
	write(key("features"), l.FeatureNames)
	before := key("weights") + "[\n    "
	for _, row := range l.Rows() {
		write(before, row)
		before = ",\n    "
	}
	write("\n  ]"+key("code"), l.Features.Code)
	write(key("outputs"), l.Features.Outputs)
	text.WriteString("\n}\n")
	return text.Bytes(), err
}

// UnmarshalJSON reads and checks what MarshalJSON wrote. If it fails, p stays as it was.
// It must not run while another goroutine uses p.
func (p *Policy) UnmarshalJSON(data []byte) error {
	var head struct{ Format *int }
	switch err := json.Unmarshal(data, &head); {
	case err != nil:
		return damaged(data, err)
	case head.Format == nil || *head.Format < 1:
		return fault.Input(`this is not a policy: it has no "format" of 1 or more`)
	case *head.Format > format:
		return fault.Input("the policy has format %d, and this dpgpd reads up to format %d: upgrade dpgpd", *head.Format, format)
	}
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return damaged(data, err)
	}
	if s.Weights == nil {
		return fault.Input(`this is not a policy: it has no "weights"`)
	}
	l, err := s.law()
	if err != nil {
		return damaged(data, err)
	}
	*p = *feedback.Wrap[Policy](l)
	return nil
}

func (s *stored) law() (*feedback.Law, error) {
	l := &feedback.Law{
		Problem: s.Problem, Inputs: s.Inputs, Actions: s.Actions, FeatureKind: s.FeatureKind, FeatureNames: s.Features,
		Features: &lane.Program{Ports: []int{len(s.Inputs)}, Code: s.Code, Outputs: orElse(s.Outputs, -1)},
		Min:      orElse(s.Min, math.Inf(-1)), Max: orElse(s.Max, math.Inf(1)),
	}
	for i, row := range s.Weights {
		if len(row) != len(s.Outputs) {
			return nil, fmt.Errorf("row %d has %d weights for %d features", i, len(row), len(s.Outputs))
		}
		l.Weights = append(l.Weights, orElse(row, math.NaN())...)
	}
	return l, l.Verify()
}

// damaged words an error of decoding without Go's types.
func damaged(data []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:max(syntax.Offset-1, 0)], []byte("\n"))
		return fault.Input("the policy is damaged, or is not JSON: line %d: %w", line, err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return fault.Input("this is not a policy: it is a JSON %s, not an object", mismatch.Value)
		}
		return fault.Input("the policy is damaged: %q cannot hold this %.60s", mismatch.Field, mismatch.Value)
	}
	return fault.Input("the policy is damaged: %w", err)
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

func orElse[T any](pointers []*T, null T) []T {
	values := make([]T, len(pointers))
	for i, pointer := range pointers {
		if values[i] = null; pointer != nil {
			values[i] = *pointer
		}
	}
	return values
}

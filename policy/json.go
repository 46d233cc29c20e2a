package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/unicode"

	"github.com/dpgpd/dpgpd/internal/atomicfile"
	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
	"github.com/dpgpd/dpgpd/internal/smallfile"
)

const (
	// format is the latest version of the JSON form. A policy is written in the earliest that holds it.
	format = 4
	// maxFileSize holds the largest network beside the largest table.
	maxFileSize = 512 << 20
)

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
	stamp, err := storeCertificate(l, feedback.CertificateOf(p))
	if err != nil {
		return nil, err
	}
	return marshal(l, stamp)
}

// marshal takes a nil certificate for none.
func marshal(l *feedback.Law, stamp *certificate) (_ []byte, err error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	write := func(before string, value any) {
		text.WriteString(before)
		err = errors.Join(err, encoder.Encode(value))
		text.Truncate(text.Len() - len("\n"))
	}
	key := func(name string) string { return ",\n  \"" + name + "\": " }
	lines := func(name string, items []any) {
		before := key(name) + "[\n    "
		for _, item := range items {
			write(before, item)
			before = ",\n    "
		}
		if len(items) > 0 {
			text.WriteString("\n  ]")
		}
	}
	write("{\n  \"format\": ", formatOf(l, stamp))
	write(key("problem"), l.Problem)
	if stamp != nil {
		write(key("certificate"), stamp)
	}
	write(key("inputs"), l.Inputs)
	if len(l.Definitions) > 0 {
		write(key("definitions"), l.Definitions)
	}
	write(key("actions"), l.Actions)
	write(key("min"), nullIfInfinite(l.Min))
	write(key("max"), nullIfInfinite(l.Max))
	if l.Choices != nil {
		write(key("choices"), storeChoices(l.Choices))
	}
	write(key("feature_kind"), l.FeatureKind)
	write(key("features"), l.FeatureNames)
	if len(l.Hidden) > 0 {
		write(key("hidden"), l.Hidden)
	}
	if l.Memory > 0 {
		write(key("memory"), l.Memory)
	}
	if len(l.States) > 0 {
		write(key("states"), l.States)
		write(key("initial"), l.Initial)
	}
	lines("weights", anys(l.RowsOf(l.Network().Last())))
	lines("hidden_weights", anys(l.RowsOf(l.Network().Layers()...)))
	tables := l.Tables()
	features := store(l.Features, tables)
	write(key("code"), features.Code)
	write(key("outputs"), features.Outputs)
	for i, part := range []*lane.Program{l.Base, l.Limits, l.Advance} {
		if part != nil {
			write(key([]string{"base", "limits", "advance"}[i]), store(part, tables))
		}
	}
	var spelled []any
	for _, t := range tables {
		spelled = append(spelled, table{t})
	}
	lines("tables", spelled)
	text.WriteString("\n}\n")
	return text.Bytes(), err
}

func anys[T any](items []T) (all []any) {
	for _, item := range items {
		all = append(all, item)
	}
	return all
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
	c, err := s.Certificate.restore(l)
	if err != nil {
		return damaged(data, err)
	}
	*p = *feedback.Certified[Policy](l, c)
	return nil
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

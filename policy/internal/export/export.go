// Package export writes a law as C, Python or ONNX that needs nothing of this module.
package export

import (
	"bytes"
	"cmp"
	"embed"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/dpgpd/dpgpd/internal/compiler/lane"
	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
)

var formats = map[string]struct {
	reserved func(name string) bool
	encode   func(subject) ([]byte, error)
}{
	"c":    {reservedInC, encodeC},
	"onnx": {reservedInONNX, func(s subject) ([]byte, error) { return encodeONNX(s, false), nil }},
	// It is a format apart, since programs unpack all of a model's outputs.
	"onnx-status": {reservedInONNX, func(s subject) ([]byte, error) { return encodeONNX(s, true), nil }},
	"python":      {reservedInPython, encodePython},
}

// Formats lists what Encode writes.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// subject is what is exported.
type subject struct {
	*feedback.Law
	Certificate feedback.Certificate
	Name        string
	bits        int
}

// Encode returns a verified law and its certificate in a format, under a name that defaults to policy.
func Encode(l *feedback.Law, c feedback.Certificate, format, name string) ([]byte, error) {
	return encode(l, c, format, name, 64)
}

// EncodeFloat32 is Encode for code that computes in float32 alone.
func EncodeFloat32(l *feedback.Law, c feedback.Certificate, format, name string) ([]byte, error) {
	return encode(l, c, format, name, 32)
}

func encode(l *feedback.Law, c feedback.Certificate, format, name string, bits int) ([]byte, error) {
	f, ok := formats[format]
	if !ok {
		return nil, fault.Unknown("export format", format, Formats())
	}
	name = cmp.Or(name, "policy")
	if !identifier.MatchString(name) {
		return nil, fault.Input("%.80q cannot name an export: use up to 48 letters, digits and _, starting with a letter", name)
	}
	if f.reserved(name) {
		return nil, fault.Input("%q cannot name a %s export, since the language or its library has that name; try %q", name, format, "my_"+name+"_policy")
	}
	if bits == 32 && slices.ContainsFunc(slices.Concat(l.Weights, l.Initial), func(x float64) bool { return math.Abs(x) > math.MaxFloat32 }) {
		return nil, fault.Input("the policy has a number that is too large for float32")
	}
	return f.encode(subject{l, c, name, bits})
}

//go:embed *.tmpl
var templateFiles embed.FS

// Users' text reaches code only through quote, whose result is one line of ASCII that ends in a
// quotation mark: a string in Python, and harmless in a line comment of C.
var functions = template.FuncMap{
	"quote": strconv.QuoteToASCII, "upper": strings.ToUpper, "join": strings.Join, "indent": indented,
	"statuses": func() []string { return statuses }, "memoryLimit": func() int { return feedback.MemoryLimit },
}

func indented(spaces int, lines string) string {
	var text strings.Builder
	for line := range strings.Lines(lines) {
		text.WriteString(strings.Repeat(" ", spaces) + line)
	}
	return text.String()
}

// statuses names what an export's status gives.
var statuses = []string{feedback.InputOK: "OK", feedback.InputOutside: "OUTSIDE", feedback.InputNotANumber: "NOT_A_NUMBER"}

// actionPort is where a law's Advance reads the clipped actions, and its choices read the network's outputs.
const actionPort = 1

// partNames are those of a law's programs in the templates.
var partNames = []string{"features", "base", "limits", "advance", "choose", "safe"}

// source is what the template of a language sees.
type source struct {
	subject
	Parts   map[string]*part
	dialect *lane.Dialect
}

// part is a program in a language.
type part struct {
	Statements string
	Outputs    []string // an expression for each
}

func newSource(of subject, dialect *lane.Dialect) *source {
	s := &source{subject: of, Parts: map[string]*part{}, dialect: dialect}
	for i, p := range []*lane.Program{s.Features, s.Base, s.Limits, s.Advance, choosing(s.Law), s.Safe(math.Inf(1))} {
		if p != nil {
			statements, outputs := dialect.Print(p, partNames[i][:1])
			s.Parts[partNames[i]] = &part{statements, outputs}
		}
	}
	return s
}

// choosing is the law's program of choices, which reads the network's outputs on the port of the actions.
func choosing(l *feedback.Law) *lane.Program {
	p := l.Choices.Program()
	if p == nil {
		return nil
	}
	b := lane.NewBuilder(0, p.Ports[0])
	values := b.Inline(p, func(_, index int) lane.Ref { return b.Input(actionPort, index) })
	for i, out := range p.Outputs {
		p.Outputs[i] = values[out]
	}
	return b.Finish(p.Outputs...)
}

// List spells numbers with commas between them, a few to a line.
func (s *source) List(indent int, values []float64) string {
	var lines []string
	for chunk := range slices.Chunk(values, 3) {
		words := make([]string, len(chunk))
		for i, value := range chunk {
			words[i] = strings.Trim(s.dialect.Const(value), "()")
		}
		lines = append(lines, strings.Join(words, ", "))
	}
	return strings.Join(lines, ",\n"+strings.Repeat(" ", indent))
}

// Range words what an action may be.
func (s *source) Range(action int) string {
	c, text := s.Choices.At(action), s.bounds(action)
	if c.Values != nil {
		text = ""
	}
	if c.Discrete() {
		text = ", " + c.Kind() + text
	}
	if c.Held {
		text += ", decided at the first step"
	}
	return text
}

func (s *source) bounds(action int) string {
	if s.BoundsVary(action) {
		return ", within bounds that vary"
	}
	low, high := strconv.FormatFloat(s.Min[action], 'g', -1, 64), strconv.FormatFloat(s.Max[action], 'g', -1, 64)
	switch noLow, noHigh := math.IsInf(s.Min[action], 0), math.IsInf(s.Max[action], 0); {
	case noLow && noHigh:
		return ""
	case noLow:
		return ", at most " + high
	case noHigh:
		return ", at least " + low
	default:
		return ", from " + low + " to " + high
	}
}

func render(file string, data any) ([]byte, error) {
	t, err := template.New(file).Funcs(functions).ParseFS(templateFiles, file)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err = t.Execute(&text, data)
	return text.Bytes(), err
}

// literals spells constants exactly, never as integers, and in parentheses where negative.
func literals(nan, infinity string, bits int, suffix string) func(float64) string {
	return func(value float64) string {
		if bits == 32 {
			value = float64(float32(value))
		}
		text := strconv.FormatFloat(math.Abs(value), 'g', -1, bits)
		switch {
		case math.IsNaN(value):
			return nan
		case math.IsInf(value, 0):
			text = infinity
		case !strings.ContainsAny(text, ".e"):
			text += ".0" + suffix
		default:
			text += suffix
		}
		if math.Signbit(value) {
			return "(-" + text + ")"
		}
		return text
	}
}

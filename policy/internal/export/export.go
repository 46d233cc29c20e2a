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
	encode   func(l *feedback.Law, name string) ([]byte, error)
}{
	"c":      {reservedInC, encodeC},
	"onnx":   {func(string) bool { return false }, encodeONNX},
	"python": {reservedInPython, encodePython},
}

// Formats lists what Encode writes.
func Formats() []string { return slices.Sorted(maps.Keys(formats)) }

// Encode returns a verified law in a format, under a name that defaults to policy.
func Encode(l *feedback.Law, format, name string) ([]byte, error) {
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
	if !l.Linear() || l.Limits != nil || len(l.Tables()) > 0 {
		return nil, fault.Input("only a linear policy can be exported")
	}
	return f.encode(l, name)
}

//go:embed *.tmpl
var templateFiles embed.FS

// Users' text reaches code only through quote, whose result is one line of ASCII that ends in a
// quotation mark: a string in Python, and harmless in a line comment of C.
var functions = template.FuncMap{"quote": strconv.QuoteToASCII, "upper": strings.ToUpper}

// source is what the template of a language sees.
type source struct {
	*feedback.Law
	Name       string
	Statements string
	Outputs    []string // the expression of each feature
	dialect    *lane.Dialect
}

func newSource(l *feedback.Law, name string, dialect *lane.Dialect) *source {
	s := &source{Law: l, Name: name, dialect: dialect}
	s.Statements, s.Outputs = dialect.Print(l.Features, "v")
	return s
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

// Range words the bounds of an action, if it has any.
func (s *source) Range(action int) string {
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
func literals(nan, infinity string) func(float64) string {
	return func(value float64) string {
		text := strconv.FormatFloat(math.Abs(value), 'g', -1, 64)
		switch {
		case math.IsNaN(value):
			return nan
		case math.IsInf(value, 0):
			text = infinity
		case !strings.ContainsAny(text, ".e"):
			text += ".0"
		}
		if math.Signbit(value) {
			return "(-" + text + ")"
		}
		return text
	}
}

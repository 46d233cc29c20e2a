package sweep

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// Axis is a key of --set and the values that it takes. Two spellings of a number are one value.
type Axis struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
}

// parseAxis reads KEY=V1,V2.
func parseAxis(assignment string) (Axis, error) {
	key, list, _ := strings.Cut(assignment, "=")
	axis := Axis{Key: strings.TrimSpace(key)}
	if axis.Key == "" || strings.TrimSpace(list) == "" {
		return axis, fault.Input("--set takes KEY=V1,V2, not %.60q", assignment)
	}
	if strings.HasSuffix(axis.Key, ".decimal") && strings.TrimSpace(list) == "," {
		return Axis{axis.Key, []string{","}}, nil
	}
	values, balanced := splitValues(list)
	if !balanced {
		return axis, fault.Input("--set %.60s: the brackets of %.60q do not pair up", axis.Key, list)
	}
	seen := map[string]bool{}
	for _, value := range values {
		if value = tidy(value); value == "" {
			return axis, fault.Input("--set %.60s: %.60q has an empty value beside a comma", axis.Key, list)
		}
		if seen[value] {
			return axis, fault.Input("--set %.60s lists %.60s twice", axis.Key, value)
		}
		seen[value], axis.Values = true, append(axis.Values, value)
	}
	return axis, nil
}

// splitValues cuts at the commas outside brackets, so that vectors and calls stay whole.
func splitValues(list string) (values []string, balanced bool) {
	depth, start := 0, 0
	for i, r := range list {
		switch r {
		case '[', '(':
			depth++
		case ']', ')':
			if depth--; depth < 0 {
				return nil, false
			}
		case ',':
			if depth == 0 {
				values, start = append(values, list[start:i]), i+1
			}
		}
	}
	return append(values, list[start:]), depth == 0
}

// tidy gives one spelling to a number, and one to the spaces around a vector's commas.
func tidy(value string) string {
	parts := strings.Split(value, ",")
	for i, part := range parts {
		parts[i] = strings.TrimSpace(part)
	}
	value = strings.Join(parts, ",")
	if whole, err := strconv.ParseUint(value, 10, 64); err == nil {
		return fmt.Sprint(whole) // a seed has more digits than a float
	}
	number, ok := asNumber(value)
	switch {
	case !ok:
		return value
	case number == math.Trunc(number) && math.Abs(number) < 1<<64:
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return fmt.Sprint(number)
}

func asNumber(value string) (float64, bool) {
	number, err := strconv.ParseFloat(value, 64)
	return number, err == nil && isFinite(number)
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// find returns the position of a key among the axes, or -1.
func find(axes []Axis, key string) int {
	return slices.IndexFunc(axes, func(a Axis) bool { return a.Key == key })
}

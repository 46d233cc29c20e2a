package model

import (
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// ParseHidden reads the widths of hidden layers as users type them: 32,32 or [32, 32], and 0 for none.
func ParseHidden(text string) ([]int, error) {
	words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(", []", r) })
	widths := []int{}
	if len(words) == 1 && words[0] == "0" {
		return widths, nil
	}
	for _, word := range words {
		width, err := strconv.Atoi(word)
		if err != nil {
			return nil, fault.Input("hidden takes the width of each layer, as in 32,32, or 0 for none; not %.40q", text)
		}
		widths = append(widths, width)
	}
	return widths, CheckNetwork(widths, 0)
}

// CheckNetwork refuses hidden layers or memory past their limits.
func CheckNetwork(hidden []int, memory int) error {
	if len(hidden) > MaxLayers {
		return fault.Input("%d hidden layers are past the limit of %d", len(hidden), MaxLayers)
	}
	for _, width := range hidden {
		if width < 1 || width > MaxLayerWidth {
			return fault.Input("a hidden layer has 1 to %d units, not %d", MaxLayerWidth, width)
		}
	}
	if memory < 0 || memory > MaxMemory {
		return fault.Input("a policy's memory holds 0 to %d numbers, not %d", MaxMemory, memory)
	}
	return nil
}

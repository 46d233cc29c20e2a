package model

import (
	"slices"
	"strconv"
	"strings"

	"github.com/dpgpd/dpgpd/internal/fault"
	"github.com/dpgpd/dpgpd/internal/problem/feedback"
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
func CheckNetwork(hidden []int, memory int) error { return feedback.CheckNetwork(hidden, memory) }

func (d *Draft) settleNetwork(s *Spec) error {
	if err := CheckNetwork(d.Hidden, 0); err != nil {
		return &Error{Place{Table: "policy", Key: "hidden"}, err}
	}
	if err := CheckNetwork(nil, d.Memory); err != nil {
		return &Error{Place{Table: "policy", Key: "memory"}, err}
	}
	s.Hidden, s.Memory, s.Clock = slices.Clone(d.Hidden), d.Memory, d.Clock
	return nil
}

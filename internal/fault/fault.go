// Package fault tells the user's mistakes from failures at run time, and words near misses.
package fault

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// ErrInput matches every error that the user cures by changing the input.
var ErrInput = errors.New("bad input")

type inputError struct{ error }

func (e inputError) Is(target error) bool { return target == ErrInput }
func (e inputError) Unwrap() error        { return e.error }

// Input formats an error that matches ErrInput.
func Input(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

// Unknown reports a word that is none of the choices, and lists them.
func Unknown(what, word string, choices []string) error {
	return Input("unknown %s %.60q%s; the choices are %s", what, word, Hint(word, choices), strings.Join(choices, ", "))
}

// Hint returns ` (did you mean "x"?)` when a choice is a near miss of word, and otherwise nothing. A
// near miss differs in letter case, or by one slip; by two from 7 letters up. Anything further, such as
// normal for lognormal, is more likely another thing.
func Hint(word string, choices []string) string {
	const longestWord = 64 // the distance is quadratic in the length
	if len(word) > longestWord {
		return ""
	}
	best, bestSlips := "", min(len(word), 2+min(len(strings.TrimLeft(word, "-"))/7, 1))
	for _, choice := range choices {
		if len(choice) > longestWord {
			continue
		}
		if d := slips(strings.ToLower(word), strings.ToLower(choice)); d < bestSlips {
			best, bestSlips = choice, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// slips is the edit distance, with one swap of neighbours counted as one edit.
func slips(word, choice string) int {
	least := levenshtein.ComputeDistance(word, choice)
	for i := 1; least > 1 && least <= 3 && i < len(word); i++ {
		least = min(least, 1+levenshtein.ComputeDistance(word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:], choice))
	}
	return least
}

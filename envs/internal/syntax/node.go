// Package syntax parses the expressions of problem files.
package syntax

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Kind is the form of a Node.
type Kind uint8

// The kinds of node.
const (
	Number      Kind = iota // Value
	Name                    // Word
	Call                    // the function Word, on Args
	List                    // [Args]
	Prefix                  // the operator Word, on Args[0]
	Chain                   // Args joined from the left, each by its Joint
	Comparison              // each of Args compared with the one before, by its Joint
	Conditional             // Args[0] ? Args[1] : Args[2] ? Args[3] : ... the last
	Index                   // Args[0][Args[1]] or Args[0][Args[1], Args[2]], written as Word
	Slice                   // Args[0]:Args[1] in an Index; an end left out is nil
)

// Node is a part of an expression. A long run of operators is one node, so a tree is never much
// deeper than its brackets.
type Node struct {
	Kind   Kind
	Word   string
	Value  float64
	Args   []*Node
	Joints []Joint // Joints[i] stands between Args[i] and Args[i+1]
	Spot
}

// Joint is a binary operator.
type Joint struct {
	Operator string
	Spot
}

// Names yields each Name in the tree, which may be nil, from left to right.
func (n *Node) Names() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.names(yield) }
}

func (n *Node) names(yield func(*Node) bool) bool {
	if n == nil {
		return true
	}
	if n.Kind == Name {
		return yield(n)
	}
	for _, arg := range n.Args {
		if !arg.names(yield) {
			return false
		}
	}
	return true
}

// Spot is a position in a text. The zero Spot is nowhere.
type Spot struct {
	Text   *string
	Offset int
}

// Errorf words a fault, and quotes the text around the spot.
func (s Spot) Errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if s.Text == nil || strings.TrimSpace(*s.Text) == "" {
		return err
	}
	const reach = 36
	offset := min(s.Offset, len(*s.Text))
	before := []rune((*s.Text)[max(0, offset-utf8.UTFMax*(reach+1)):offset])
	after := []rune((*s.Text)[offset:min(len(*s.Text), offset+utf8.UTFMax*(reach+1))])
	if len(before) > reach {
		before = append([]rune("..."), before[len(before)-reach:]...)
	}
	if len(after) > reach {
		after = append(after[:reach], '.', '.', '.')
	}
	quoted := strings.TrimRight(strings.Map(printable, string(before)+string(after)), " ")
	return fmt.Errorf("%w\n    %s\n    %*s", err, quoted, len(before)+1, "^")
}

func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}

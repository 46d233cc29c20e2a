package document

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// Replace puts the TOML text value in the place of the value at a path of keys, and keeps all other bytes.
// Comments within the old value move to the lines above. The path cannot lead through a list.
func Replace(text []byte, path []string, value string) ([]byte, error) {
	name := strings.Join(path, ".")
	if alone, err := Parse([]byte("value = " + value)); err != nil || len(alone.Keys) != 1 {
		return nil, fault.Input("cannot set %.100s: %.60q is not one TOML value", name, value)
	}
	e, err := newEditor(text)
	if err != nil {
		return nil, err
	}
	var section []string
	for e.root.has(path) && e.parser.NextExpression() {
		switch node := e.parser.Expression(); node.Kind {
		case unstable.Table, unstable.ArrayTable:
			section, _ = keyOf(node)
		case unstable.KeyValue:
			if rest, within := cutPrefix(path, section); within {
				if pair := findPair(node, rest); pair != nil {
					return checked(e.replace(node, pair, value), name)
				}
			}
		}
	}
	return nil, fault.Input("cannot set %.100s: the file has no such key with a value", name)
}

// Without drops a top-level table, with the tables under it and the comments between their headers and keys.
// Comments above its header and below its last key stay, and so does a text that has no such table.
func Without(text []byte, table string) ([]byte, error) {
	e, err := newEditor(text)
	if err != nil {
		return nil, err
	}
	var kept []byte
	from, atTop, inside := 0, true, false // from is where the text that is not yet copied or dropped starts
	for e.parser.NextExpression() {
		node := e.parser.Expression()
		if node.Kind == unstable.Comment {
			continue
		}
		key, end := keyOf(node)
		first := node.Key()
		first.Next()
		start, follows := e.lineStart(int(first.Node().Raw.Offset)), inside
		if node.Kind == unstable.KeyValue {
			end = endOf(node)
		} else {
			atTop, inside = false, key[0] == table
		}
		if !inside && (!atTop || key[0] != table) {
			continue
		}
		if !follows {
			kept = append(kept, e.text[from:start]...)
		}
		if !follows && inside {
			kept = trimBlankLines(kept) // or they would pile up, as a table is dropped and added again
		}
		from = e.nextLine(end)
	}
	return append(kept, e.text[from:]...), nil
}

// editor finds places in a valid document.
type editor struct {
	text   []byte
	root   *Table
	parser unstable.Parser
}

func newEditor(text []byte) (*editor, error) {
	root, err := Parse(text)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return nil, fault.Input("%w", err)
	}
	// Parse lets a comment be in Windows-1252. The parser sees stand-ins for such bytes, and the edit keeps them.
	valid := bytes.Clone(text)
	for at := 0; at < len(valid); {
		r, size := utf8.DecodeRune(valid[at:])
		if r == utf8.RuneError && size == 1 {
			valid[at] = '?'
		}
		at += size
	}
	e := &editor{text: text, root: root, parser: unstable.Parser{KeepComments: true}}
	e.parser.Reset(valid)
	return e, nil
}

// replace changes the value of a pair, which is the statement or lies within it.
func (e *editor) replace(statement, pair *unstable.Node, value string) []byte {
	newline := "\n"
	if bytes.Contains(e.text, []byte("\r\n")) {
		newline = "\r\n"
	}
	_, keyEnd := keyOf(pair)
	start := len(e.text) - len(bytes.TrimLeft(e.text[keyEnd:], " \t="))
	line := e.lineStart(int(statement.Raw.Offset))
	edited := bytes.Clone(e.text[:line])
	for _, comment := range commentsIn(pair.Value()) {
		edited = append(edited, e.text[line:statement.Raw.Offset]...)
		edited = append(edited, bytes.TrimRight(e.text[comment.Raw.Offset:endOf(comment)], "\r")...)
		edited = append(edited, newline...)
	}
	value = strings.NewReplacer("\r\n", newline, "\n", newline).Replace(value)
	return slices.Concat(edited, e.text[line:start], []byte(value), e.text[endOf(pair):])
}

func (e *editor) lineStart(offset int) int { return bytes.LastIndexByte(e.text[:offset], '\n') + 1 }

func (e *editor) nextLine(offset int) int {
	_, rest, _ := bytes.Cut(e.text[offset:], []byte("\n"))
	return len(e.text) - len(rest)
}

// checked refuses an edit whose value does not suit its place, as one that ends in a comment may not.
func checked(edited []byte, name string) ([]byte, error) {
	if _, err := Parse(edited); err != nil {
		return nil, fault.Input("cannot set %.100s: %w", name, err)
	}
	return edited, nil
}

func (t *Table) has(path []string) bool {
	if len(path) == 0 {
		return false
	}
	item, ok := t.Items[path[0]]
	inner, isTable := item.Value.(*Table)
	return ok && (len(path) == 1 || isTable && inner.has(path[1:]))
}

// findPair gives the key and value at a path: the node itself, one in its inline tables, or nil.
func findPair(node *unstable.Node, path []string) *unstable.Node {
	key, _ := keyOf(node)
	rest, within := cutPrefix(path, key)
	if within && len(rest) == 0 {
		return node
	}
	for children := node.Value().Children(); within && children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			if pair := findPair(child, rest); pair != nil {
				return pair
			}
		}
	}
	return nil
}

func commentsIn(node *unstable.Node) (comments []*unstable.Node) {
	if node.Kind == unstable.Comment {
		comments = append(comments, node)
	}
	for children := node.Children(); children.Next(); {
		comments = append(comments, commentsIn(children.Node())...)
	}
	return comments
}

// keyOf gives the parts of a pair's or a header's key, and the offset at which it ends.
func keyOf(node *unstable.Node) (key []string, end int) {
	for parts := node.Key(); parts.Next(); {
		key, end = append(key, string(parts.Node().Data)), endOf(parts.Node())
	}
	return key, end
}

func endOf(node *unstable.Node) int { return int(node.Raw.Offset + node.Raw.Length) }

func cutPrefix(path, prefix []string) (rest []string, found bool) {
	if len(prefix) > len(path) || !slices.Equal(path[:len(prefix)], prefix) {
		return nil, false
	}
	return path[len(prefix):], true
}

func trimBlankLines(text []byte) []byte {
	end := len(bytes.TrimRight(text, " \t\r\n"))
	if end == 0 {
		return nil
	}
	return text[:end+bytes.IndexByte(text[end:], '\n')+1]
}

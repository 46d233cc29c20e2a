// Package document reads TOML into tables that keep their keys' order and lines. It builds on
// go-toml's parser alone, because that library's decoder takes time quadratic in the keys.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a document.
const (
	MaxKeys  = 500_000
	MaxDepth = 200
	// maxMarks bounds the memory of go-toml, which parses a whole key and value before any other limit sees them.
	maxMarks = 5_000_000
)

// Item is a key's value: a string, an int64, a float64, a bool, a Date, a *Table or a []any of these.
type Item struct {
	Value any
	Line  int
}

// Date is any of TOML's dates and times.
type Date struct{}

// Table is a TOML table.
type Table struct {
	Keys  []string // in the order written
	Items map[string]Item
	Line  int

	origin origin
	arrays map[string]bool // the keys that [[headers]] made
}

// origin is how a table came to be, which decides what may add to it.
type origin int

const (
	implied origin = iota // by a longer header
	header
	dotted
	inline
)

// Error is a fault in the TOML.
type Error struct {
	Line    int
	Message string
	// Text is the line, and Column the fault's offset in it. Text may be empty.
	Text   string
	Column int
}

func (e *Error) Error() string { return e.Message }

type builder struct {
	parser       unstable.Parser
	keys         int
	offset, line int
}

// Parse reads a document. With an *Error, it returns all that came before the fault.
func Parse(text []byte) (*Table, error) {
	root := &Table{Items: map[string]Item{}}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	if err != nil {
		return root, &Error{Message: err.Error()}
	}
	if bytes.Count(text, []byte(","))+bytes.Count(text, []byte("."))+bytes.Count(text, []byte("[")) > maxMarks {
		return root, &Error{Message: fmt.Sprintf("the file holds too much: the limit is %d commas, dots and opening brackets; put large tables in [data]", maxMarks)}
	}
	b := &builder{line: 1}
	b.parser.Reset(text)
	for current := root; b.parser.NextExpression(); {
		if node := b.parser.Expression(); node.Kind == unstable.KeyValue {
			err = b.assign(current, node, 0)
		} else {
			current, err = b.open(root, node)
		}
		if err != nil {
			return root, err
		}
	}
	if err := b.parser.Error(); err != nil {
		return root, b.syntaxError(err)
	}
	return root, nil
}

func (b *builder) syntaxError(err error) error {
	located := &Error{Message: fmt.Sprintf("this is not valid TOML: %.200v", err)}
	if fault, ok := errors.AsType[*unstable.ParserError](err); ok {
		text := b.parser.Data()
		offset := len(text)
		if len(fault.Highlight) > 0 {
			offset = int(b.parser.Range(fault.Highlight).Offset)
		}
		start := bytes.LastIndexByte(text[:offset], '\n') + 1
		line, _, _ := bytes.Cut(text[start:], []byte("\n"))
		located.Line, located.Text, located.Column = 1+bytes.Count(text[:start], []byte("\n")), string(line), offset-start
		if r, _ := utf8.DecodeRune(text[offset:]); r >= utf8.RuneSelf && r != utf8.RuneError {
			located.Message = fmt.Sprintf("this is not valid TOML: %#U cannot stand here; use plain quotes, spaces and letters", r)
		} else if bytes.Contains(text[start:offset], []byte("=")) && !bytes.ContainsAny(line, `"'`) {
			located.Message += "; a word or an expression goes in quotes, and a number is written like 0.5"
		}
	}
	return located
}

func (b *builder) errorf(format string, args ...any) error {
	return &Error{Line: b.line, Message: fmt.Sprintf(format, args...)}
}

// path reads a dotted key, and moves on to its line.
func (b *builder) path(node *unstable.Node) (path []string, err error) {
	for parts := node.Key(); parts.Next(); {
		offset := int(parts.Node().Raw.Offset)
		b.line, b.offset = b.line+bytes.Count(b.parser.Data()[b.offset:offset], []byte("\n")), offset
		if b.keys++; b.keys > MaxKeys {
			return nil, b.errorf("too many keys: the limit is %d", MaxKeys)
		}
		if path = append(path, string(parts.Node().Data)); len(path) > MaxDepth {
			return nil, b.errorf("the key is nested too deep: the limit is %d", MaxDepth)
		}
	}
	return path, nil
}

func (b *builder) newTable(o origin) *Table {
	return &Table{Items: map[string]Item{}, Line: b.line, origin: o}
}

func (t *Table) add(key string, item Item) { t.Keys, t.Items[key] = append(t.Keys, key), item }

func (b *builder) twice(t *Table, key string) error {
	return b.errorf("%.60q is used twice; it is first on line %d", key, t.Items[key].Line)
}

// descend finds or makes the table that a part of a header (implied) or of a key (dotted) names.
func (b *builder) descend(t *Table, key string, by origin) (*Table, error) {
	if _, ok := t.Items[key]; !ok {
		t.add(key, Item{b.newTable(by), b.line})
	}
	switch value := t.Items[key].Value.(type) {
	case *Table:
		if value.origin == by || by == implied && value.origin != inline {
			return value, nil
		}
	case []any:
		if by == implied && t.arrays[key] {
			return value[len(value)-1].(*Table), nil
		}
	}
	return nil, b.twice(t, key)
}

// parent returns the table that holds a node's key, and the last part of that key.
func (b *builder) parent(t *Table, node *unstable.Node, by origin) (*Table, string, error) {
	path, err := b.path(node)
	if err != nil {
		return nil, "", err
	}
	for _, key := range path[:len(path)-1] {
		if t, err = b.descend(t, key, by); err != nil {
			return nil, "", err
		}
	}
	return t, path[len(path)-1], nil
}

// open returns the table that a [header] or a [[header]] starts.
func (b *builder) open(root *Table, node *unstable.Node) (*Table, error) {
	t, key, err := b.parent(root, node, implied)
	if err != nil {
		return nil, err
	}
	item, exists := t.Items[key]
	opened, isArray := b.newTable(header), node.Kind == unstable.ArrayTable
	switch earlier, _ := item.Value.(*Table); {
	case isArray && t.arrays[key]:
		t.Items[key] = Item{append(item.Value.([]any), opened), item.Line}
	case isArray && !exists:
		if t.add(key, Item{[]any{opened}, b.line}); t.arrays == nil {
			t.arrays = map[string]bool{}
		}
		t.arrays[key] = true
	case !exists:
		t.add(key, Item{opened, b.line})
	case !isArray && earlier != nil && earlier.origin == implied:
		opened, earlier.origin = earlier, header
	default:
		return nil, b.twice(t, key)
	}
	return opened, nil
}

func (b *builder) assign(t *Table, node *unstable.Node, depth int) error {
	t, key, err := b.parent(t, node, dotted)
	if err != nil {
		return err
	}
	if _, exists := t.Items[key]; exists {
		return b.twice(t, key)
	}
	item := Item{Line: b.line}
	if item.Value, err = b.value(node.Value(), depth); err == nil {
		t.add(key, item)
	}
	return err
}

func (b *builder) value(node *unstable.Node, depth int) (value any, err error) {
	if depth > MaxDepth {
		return nil, b.errorf("the value is nested too deep: the limit is %d", MaxDepth)
	}
	switch node.Kind {
	case unstable.String:
		return string(node.Data), nil
	case unstable.Bool:
		return node.Data[0] == 't', nil
	case unstable.Integer, unstable.Float:
		return b.number(node)
	case unstable.Array:
		list := []any{}
		for children := node.Children(); err == nil && children.Next(); list = append(list, value) {
			value, err = b.value(children.Node(), depth+1)
		}
		return list, err
	case unstable.InlineTable:
		if b.keys++; b.keys > MaxKeys {
			return nil, b.errorf("too many keys: the limit is %d", MaxKeys)
		}
		t := b.newTable(inline)
		for children := node.Children(); err == nil && children.Next(); {
			err = b.assign(t, children.Node(), depth+1)
		}
		return t, err
	default:
		return Date{}, nil
	}
}

func (b *builder) number(node *unstable.Node) (value any, err error) {
	text := strings.ReplaceAll(string(node.Data), "_", "")
	switch {
	case node.Kind == unstable.Integer:
		value, err = strconv.ParseInt(text, 0, 64)
	case strings.HasSuffix(text, "nan"): // TOML lets it have a sign
		value, err = strconv.ParseFloat("nan", 64)
	default:
		value, err = strconv.ParseFloat(text, 64)
	}
	if err != nil {
		return nil, b.errorf("the number %.40s is out of range", node.Data)
	}
	return value, nil
}

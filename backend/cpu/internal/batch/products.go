package batch

import (
	"sync"

	"github.com/dpgpd/dpgpd/internal/compiler/engine"
)

// panel lays out the factors of a tile's products in float64. A span is cut into groups of columns,
// and each group is stored lane by lane.
type panel struct {
	starts       map[engine.Span]int
	group, lanes int
	size         int
}

func newPanel(products []engine.Product, group, lanes int) panel {
	p := panel{starts: map[engine.Span]int{}, group: group, lanes: lanes}
	for _, product := range products {
		for _, span := range []engine.Span{product.Left, product.Right} {
			if _, ok := p.starts[span]; !ok {
				p.starts[span] = p.size
				p.size += (span.Len + group - 1) / group * group * lanes
			}
		}
	}
	return p
}

// column is where the first lane has column i of the span that begins at start.
func (p *panel) column(start, i int) int { return start + (i-i%p.group)*p.lanes + i%p.group }

// stripe is one job of a reduction: some rows of one product, over one task's tiles.
// Every element is a plain sum in lane order, so it is the same however the tiles fall into rounds.
type stripe struct {
	tiles      []tile
	product    int
	first, end int
}

func (c *call[T]) planStripes() {
	c.stripes = c.stripes[:0]
	for rest := c.tiles; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].task == rest[0].task {
			n++
		}
		for i, product := range c.program.Products {
			// A tall stripe reuses each right factor from the cache, but every thread needs several stripes.
			height := c.panel.group * min(1+product.Left.Len/(8*c.threads*c.panel.group), 4)
			for row := 0; row < product.Left.Len; row += height {
				c.stripes = append(c.stripes, stripe{rest[:n], i, row, min(row+height, product.Left.Len)})
			}
		}
		rest = rest[n:]
	}
}

// block is room for the widest path's group of rows and of columns.
type block [16 * 16]float64

var blocks = sync.Pool{New: func() any { return new(block) }}

func (c *call[T]) multiplyStripes() {
	b := blocks.Get().(*block)
	defer blocks.Put(b)
	for job, ok := c.take(len(c.stripes)); ok; job, ok = c.take(len(c.stripes)) {
		c.multiply(c.stripes[job], b)
	}
}

// multiply leaves out what lies below the diagonal of a symmetric product.
func (c *call[T]) multiply(s stripe, b *block) {
	product := c.program.Products[s.product]
	for column := 0; column < product.Right.Len; column += c.panel.group {
		for row := s.first; row < s.end && (row <= column || product.Left != product.Right); row += c.panel.group {
			c.multiplyBlock(s, row, column, b)
		}
	}
}

func (c *call[T]) multiplyBlock(s stripe, top, column int, b *block) {
	product, group := c.program.Products[s.product], c.panel.group
	sums := c.results[s.tiles[0].task].Products[s.product][top*product.Right.Len+column:]
	left, right := c.panel.column(c.panel.starts[product.Left], top), c.panel.column(c.panel.starts[product.Right], column)
	height, width := min(group, product.Left.Len-top), min(group, product.Right.Len-column)
	for row := range height {
		copy(b[row*group:][:width], sums[row*product.Right.Len:])
	}
	for i := range s.tiles {
		for row, t := 0, &s.tiles[i]; row < height; row += group / 2 {
			c.path.Multiply(&b[row*group], &t.panel[left+row], &t.panel[right], t.lanes, 1, group, group)
		}
	}
	for row := range height {
		copy(sums[row*product.Right.Len:], b[row*group:][:width])
	}
}

// mirror copies a square matrix's upper triangle to its lower, a cache line of rows at a time.
func mirror(matrix []float64, n int) {
	const band = 8
	for top := 0; top < n; top += band {
		for column := top + 1; column < n; column++ {
			for row := top; row < min(top+band, column); row++ {
				matrix[column*n+row] = matrix[row*n+column]
			}
		}
	}
}

package formula

import (
	"cmp"

	"github.com/dpgpd/dpgpd/envs/internal/syntax"
)

// nameReaches gives the text of an index or a call to the readings of tables that it has added, but for
// those that a part of it has named. Points that stand in interp's own call are a formula, such as a ramp.
func (e *Evaluator) nameReaches(n *syntax.Node, before int) {
	added := e.Draft.Reaches()[before:]
	for i := range added {
		if r := &added[i]; r.Text == "" {
			r.Text = cmp.Or(n.Word, "an index")
			r.Meant = r.Between && n.Args[len(n.Args)/2].Kind == syntax.List && n.Args[len(n.Args)-2].Kind == syntax.List
		}
	}
}

package reader

import (
	"errors"
	"slices"

	"github.com/dpgpd/dpgpd/internal/problem/model"
)

// refuseStrayKeys finds a key that TOML has made a param or a let, since it stands below that header.
// A dt there misleads nobody: a rate is refused without the one at the top.
func (r *reader) refuseStrayKeys() {
	for _, d := range r.defined {
		var home string
		switch {
		case d.read || d.kind != "param" && d.kind != "let" || d.source.file != "" || d.name == "dt":
			continue
		case slices.Contains(topKeys, d.name):
			home = "at the top of the file, before the first table"
		case slices.Contains(knownKeys["policy"], d.name) && d.name != "base" && d.name != "state":
			home = "under [policy]"
		default:
			continue
		}
		slip := errors.New("nothing reads it here, and as a key it belongs " + home)
		if r.draft.Slip(&model.Error{Place: model.Place{Table: d.kind, Name: d.name}, Cause: slip}) != nil {
			r.check(site{model.Place{Table: d.kind, Name: d.name}, d.line}, slip)
		}
	}
}

package run

import (
	"context"

	"github.com/dpgpd/dpgpd/solver"
)

// storedReview is the content of review.json.
type storedReview struct {
	*solver.Margins
	Judged seal `json:"judged"`
}

// SaveReview keeps the review of a finished run's own policy and problem, and draws its report again.
func (r *Run) SaveReview(ctx context.Context, margins *solver.Margins) error {
	if err := WriteJSON(r.Path(ReviewFile), storedReview{margins, r.seal}); err != nil {
		return err
	}
	return r.writeReport(ctx)
}

// margins are those of the full review, if there is one of this result, and otherwise of the quick one.
func (r *Run) margins(result *solver.Result) *solver.Margins {
	var stored storedReview
	switch {
	case result == nil:
		return nil
	case ReadJSON(r.Path(ReviewFile), format, &stored) == nil && stored.Judged == r.seal:
		return stored.Margins
	default:
		return result.Review
	}
}

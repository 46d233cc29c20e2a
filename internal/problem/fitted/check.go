package fitted

import (
	"errors"
	"fmt"
	"slices"
)

// Check reports a table whose lists do not fit together.
func (m *Model) Check() error {
	var errs []error
	need := func(part string, holds bool) {
		if !holds {
			errs = append(errs, fmt.Errorf("the numbers of %s do not fit together", part))
		}
	}
	if r := m.Covered; r != nil {
		need("covered", len(r.Of) > 0 && allOf(len(r.Of), r.Low, r.High) && rises(r.Low, r.High) && r.Outside >= 0)
	}
	for i, n := range []*Noise{m.Disturbance, m.SensorError} {
		need([]string{"disturbance", "sensor_error"}[i], n == nil || len(n.Of) > 0 && len(n.Mix) == len(n.Of) &&
			allOf(len(n.Of), append(n.Mix, n.Lasting, n.Persistence, n.White)...) && slices.Min(n.Persistence) >= 0 && slices.Max(n.Persistence) <= 1)
	}
	for i, t := range []*Table{m.Plants, m.Starts} {
		need([]string{"plants", "starts"}[i], t == nil || len(t.Of) > 0 && len(t.Rows) > 0 && allOf(len(t.Of), t.Rows...))
	}
	for _, n := range m.Networks {
		need(fmt.Sprintf("the network %.60q", n.Name), len(n.Members) > 0 && allOf(len(n.Members[0]), n.Members...) &&
			allOf(len(n.Low), n.High, n.Centre, n.Spread) && rises(n.Low, n.High) && !slices.Contains(n.Spread, 0))
	}
	return errors.Join(errs...)
}

func allOf(size int, lists ...[]float32) bool {
	return !slices.ContainsFunc(lists, func(list []float32) bool { return len(list) != size })
}

func rises(low, high []float32) bool {
	return slices.EqualFunc(low, high, func(low, high float32) bool { return low <= high })
}

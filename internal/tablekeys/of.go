package tablekeys

import (
	"maps"
	"reflect"
	"slices"

	"github.com/dpgpd/dpgpd/internal/fault"
)

// Of takes keys as Go code states them: each a string, a number, or a slice of those.
func Of(stated map[string]any) (keys Keys, err error) {
	for _, key := range slices.Sorted(maps.Keys(stated)) {
		if err := keys.Set(key, asInTOML(stated[key])); err != nil {
			return keys, fault.Input("%.60s: %w", key, err)
		}
	}
	return keys, nil
}

func asInTOML(value any) any {
	v := reflect.ValueOf(value)
	if v.CanInt() {
		return v.Int()
	}
	if v.Kind() != reflect.Slice {
		return value
	}
	items := []any{}
	for _, item := range v.Seq2() {
		items = append(items, asInTOML(item.Interface()))
	}
	return items
}

package rowset

import (
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestViewsPickAndExpand(t *testing.T) {
	layout := Layout{Soft: []bool{false, true}, Levels: []int{2, 1}}
	m := NewMatrix(3, layout)
	m.SetRow(0, []float64{1, 0, 0, -1})
	m.SetRow(2, []float64{4, 4, 1, 0})
	view := m.Pick([]int{1, 2, 0}).Pick([]int{1, 2})
	compact := mat.NewDense(2, 4, []float64{4, 4, 1, 0, 1, 0, 0, -1})
	expanded := mat.NewDense(2, 5, []float64{4, 2.4, 0, 1, 1, 1, 0, 1, 0, 0}) // 4/√(1 + 16/9) = 2.4
	byLayout := mat.NewDense(2, 5, nil)
	for i := range 2 {
		layout.Expand(byLayout.RawRowView(i), compact.RawRowView(i))
	}
	for name, pair := range map[string][2]mat.Matrix{
		"by cell":           {view, compact},
		"by row":            {view.Dense(), compact},
		"expanded, by cell": {view.Expanded(layout), expanded},
		"expanded, by row":  {view.Expanded(layout).Dense(), expanded},
		"Layout.Expand":     {byLayout, expanded},
	} {
		if !mat.EqualApprox(pair[0], pair[1], 1e-15) {
			t.Errorf("%s:\n%v", name, mat.Formatted(pair[0]))
		}
	}
}

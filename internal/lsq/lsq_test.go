package lsq

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/backprop/backprop/internal/kernel"
	"github.com/backprop/backprop/internal/parallel"
)

// randomJacobian returns a source of random factors, the Jacobian that they stand for, and the residuals.
func randomJacobian(p Problem, r *rand.Rand) (Source, *mat.Dense, *mat.VecDense) {
	all := newFactors(p, p.Rows)
	for _, m := range append(append([]kernel.Matrix{all.residuals}, all.inputs...), all.slopes...) {
		for i := range m.Data {
			m.Data[i] = r.NormFloat64()
		}
	}
	j := mat.NewDense(p.Rows*p.Outputs, p.weights(), nil)
	for n := range p.Rows * p.Outputs {
		weight := 0
		for l, layer := range p.Layers {
			for at := range layer.Inputs * layer.Units {
				j.Set(n, weight, all.inputs[l].Row(at / layer.Units)[n%p.Rows]*all.slopes[l].Row(at % layer.Units)[n])
				weight++
			}
		}
	}
	source := func(_, from, to int, f *Factors) bool {
		part := all.window(from, to)
		kernel.Copy(f.Residuals(), part.Residuals())
		for l := range p.Layers {
			kernel.Copy(f.Inputs(l), part.Inputs(l))
			for k := range p.Outputs {
				kernel.Copy(f.Slopes(l, k), part.Slopes(l, k))
			}
		}
		return true
	}
	return source, j, mat.NewVecDense(p.Rows*p.Outputs, all.residuals.Data)
}

func TestAllFormsMatchTheExplicitJacobian(t *testing.T) {
	const decay, damping = 0.7, 0.4
	r := rand.New(rand.NewPCG(1, 1))
	var team parallel.Team
	workers := team.Open()
	defer team.Close()
	for _, p := range []Problem{
		{Layers: []Layer{{1, 1, false}}, Rows: 1, Outputs: 1},
		{Layers: []Layer{{5, 9, false}, {10, 2, false}}, Rows: 12, Outputs: 2},
		{Layers: []Layer{{9, 20, false}, {21, 1, false}}, Rows: 530, Outputs: 1},
		{Layers: []Layer{{3, 7, false}, {1, 37, false}, {8, 3, false}}, Rows: 131, Outputs: 3},
		{Layers: []Layer{{24, 2, false}, {2, 24, false}, {23, 1, false}, {1, 23, false}}, Rows: 50, Outputs: 2},
		{Layers: []Layer{{23, 12, false}, {1, 2, false}, {24, 3, false}}, Rows: 20, Outputs: 1},
	} {
		p.Trace = true
		source, j, residuals := randomJacobian(p, r)
		n := p.weights()
		w := mat.NewVecDense(n, nil)
		var h mat.SymDense
		h.SymOuterK(1, j.T())
		var eigen mat.EigenSym
		eigen.Factorize(&h, false)
		determined := 0.0
		for i, λ := range eigen.Values(nil) {
			determined += λ / (λ + decay)
			h.SetSym(i, i, h.At(i, i)+decay+damping)
			w.SetVec(i, r.NormFloat64())
		}
		var gradient, want mat.VecDense
		gradient.MulVec(j.T(), residuals)
		want.AddScaledVec(&gradient, decay, w)
		if err := want.SolveVec(&h, &want); err != nil {
			t.Fatal(err)
		}
		want.ScaleVec(-1, &want)

		for name, form := range map[string]Form{
			"pairs": primalForm(p, false), "explicit": primalForm(p, true), "dual": dualForm(p),
		} {
			system, d := form.New(&team, workers), make([]float64, n)
			for round := range 2 { // the second round finds the first one's leavings
				built := system.Build(source, w.RawVector().Data, gradient.RawVector().Data, round > 0)
				if !built || !system.Solve(d, decay, damping) ||
					!floats.EqualApprox(d, want.RawVector().Data, 1e-9) {
					t.Errorf("%s %v: the step is off by %g", name, p, floats.Distance(d, want.RawVector().Data, 2))
				}
				if got, ok := system.Determined(decay); !ok || !(math.Abs(got-determined) < 1e-8) {
					t.Errorf("%s %v: %g weights determined, want %g", name, p, got, determined)
				}
			}
			if system.Solve(d, 0, -1e9) {
				t.Errorf("%s %v: solved an indefinite system", name, p)
			}
			if system.Build(func(int, int, int, *Factors) bool { return false }, nil, nil, false) {
				t.Errorf("%s %v: went on after being abandoned", name, p)
			}
			Release(system)
		}
	}
}

// With this many weights the explicit JᵀJ is too large, so the step is checked against its equation.
func TestDualFormSharesOutAWideLayer(t *testing.T) {
	const damping = 3
	p := Problem{Layers: []Layer{{300, 350, false}}, Rows: 45, Outputs: 1}
	source, j, residuals := randomJacobian(p, rand.New(rand.NewPCG(2, 2)))
	var team parallel.Team
	system := dualForm(p).New(&team, team.Open())
	defer team.Close()
	d := mat.NewVecDense(p.weights(), nil)
	if !system.Build(source, nil, nil, false) || !system.Solve(d.RawVector().Data, 0, damping) ||
		system.(*dual).parts < 2 {
		t.Fatal("no step, or not in parts")
	}
	var after, slope mat.VecDense
	after.MulVec(j, d)
	after.AddVec(&after, residuals)
	slope.MulVec(j.T(), &after)
	if slope.AddScaledVec(&slope, damping, d); !(slope.Norm(2) < 1e-8*d.Norm(2)) {
		t.Errorf("Jᵀ(Jd + r) + λd has length %g", slope.Norm(2))
	}
}

package kernel

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

// using runs f on one instruction set; nil is the plain loops.
func using(set *instructionSet, f func()) {
	defer func(before *instructionSet) { active = before }(active)
	active = set
	f()
}

// onEverySet runs a test on the plain loops and on all the assembly that this CPU can run.
func onEverySet(t *testing.T, test func(*testing.T)) {
	using(nil, func() { t.Run("plain", test) })
	for _, set := range supported() {
		using(set, func() { t.Run(set.name, test) })
	}
}

func near(got, want, tolerance float64) bool {
	return got == want || math.IsNaN(got) && math.IsNaN(want) || math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

// guardedMatrix has random numbers, in the gaps between its rows too.
func guardedMatrix(t *testing.T, r *rand.Rand, rows, cols, gap int) (Matrix, func()) {
	data, free := guarded(t, (rows-1)*(cols+gap)+cols, r.IntN(4) > 0)
	for i := range data {
		data[i] = 3 * r.NormFloat64()
	}
	return Matrix{Rows: rows, Cols: cols, Stride: cols + gap, Data: data}, free
}

var extremes = []float64{
	0, math.Copysign(0, -1), 5e-324, 1e-300, -1e-300, 1e-9, 19, -19, 40, -40, 700, -700, -708, -746, -1e5,
	1e150, -1e150, -math.MaxFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
}

func TestRoutinesAgreeWithPlainLoops(t *testing.T) {
	type four = [4]Matrix
	row := func(f func(a, b []float64)) func(four) { return func(m four) { f(m[0].Row(0), m[1].Row(0)) } }
	scaled := func(f func(a, b []float64, s float64)) func(four) {
		return row(func(a, b []float64) { f(a, b, 0.3) })
	}
	on := func(clean func(float64) float64, f func(a, b []float64)) func(four) {
		return row(func(a, b []float64) {
			for i := range b {
				b[i] = clean(b[i])
			}
			f(a, b)
		})
	}
	perRow := func(m four) []float64 { return m[0].Data[len(m[0].Data)-m[0].Rows:] }
	kernels := map[string]func(four){
		"Exp":      on(func(v float64) float64 { return min(v, 709) }, Exp),
		"Log":      on(func(v float64) float64 { return min(math.Abs(v)+1e-300, 1e308) }, Log),
		"Softplus": row(Softplus), "Tanh": row(Tanh), "TanhSlope": row(TanhSlope), "Rectify": row(Rectify),
		"Sigmoid": scaled(Sigmoid), "SigmoidSlope": scaled(SigmoidSlope), "Leak": scaled(Leak), "LeakSlope": scaled(LeakSlope),
		"SELU": row(SELU), "SELUSlope": row(SELUSlope), "SiLU": row(SiLU), "SiLUSlope": row(SiLUSlope),
		"Sum": row(func(a, b []float64) { a[0] = Sum(b) }),
		"Dot": row(func(a, b []float64) { a[0] = Dot(b, a) / 100 }),
		"Finite": row(func(a, b []float64) {
			if Finite(b) {
				a[0] = 1
			}
		}),
		"Combine":  func(m four) { Combine(m[0].Row(0), 0.3, m[1].Row(0), -0.7, m[2].Row(0)) },
		"Momentum": func(m four) { Momentum(m[0].Row(0), m[2].Row(0), m[1].Row(0), 0.9, 0.8, -0.1, -0.2) },
		"Adam": func(m four) {
			Multiply(m[3], m[3], m[3])
			for i, g := range m[1].Data {
				m[1].Data[i] = max(min(g, 1e150), -1e150)
			}
			Adam(m[0].Row(0), m[2].Row(0), m[3].Row(0), m[1].Row(0), 0.1, 0.01, 1e-3, -0.2, 0.9)
		},
		"Copy":         func(m four) { Copy(m[0], m[1]) },
		"Multiply":     func(m four) { Multiply(m[0], m[1], Repeated(m[2].Row(0), m[2].Rows)) },
		"MultiplyAdd":  func(m four) { MultiplyAdd(m[0], m[1], m[2], m[0]) },
		"RowDots":      func(m four) { RowDots(perRow(m), m[1], m[2]) },
		"SquaredError": func(m four) { SquaredError(perRow(m), m[3], m[1], m[2]) },
		"SubtractMax": func(m four) {
			SubtractMax(m[0], m[1])
			for i := range m[0].Rows { // which numbers of its row a NaN spoils is left open
				if row := m[0].Row(i); slices.ContainsFunc(row, math.IsNaN) {
					clear(row)
				}
			}
		},
		"Softmax":      func(m four) { Softmax(m[0], m[1]) },
		"SoftmaxError": func(m four) { Multiply(m[1], m[1], m[1]); SoftmaxError(perRow(m), m[3], m[1], m[2]) },
	}
	onEverySet(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		for cols := 1; cols <= 75; cols++ {
			var got, want four
			for i := range got {
				var free func()
				got[i], free = guardedMatrix(t, r, 1+cols%3, cols, i)
				defer free()
			}
			for name, kernel := range kernels {
				for _, extreme := range append([]float64{1}, extremes...) {
					for i := range got {
						for j := range got[i].Data {
							got[i].Data[j] = 3 * r.NormFloat64()
						}
						if i == 1 {
							got[i].Data[r.IntN(cols)] = extreme
						}
						want[i] = got[i]
						want[i].Data = slices.Clone(got[i].Data)
					}
					kernel(got)
					using(nil, func() { kernel(want) })
					for i := range got {
						if !slices.EqualFunc(got[i].Data, want[i].Data, func(g, w float64) bool { return near(g, w, 1e-12) }) {
							t.Fatalf("%s on %d columns with %g, operand %d:\n got %v\nwant %v", name, cols, extreme, i, got[i].Data, want[i].Data)
						}
					}
				}
			}
		}
	})
}

// exactExp sums the Taylor series of x/2¹⁶ in 256 bits and squares the result 16 times.
func exactExp(x float64) *big.Float {
	r := new(big.Float).SetPrec(256).SetFloat64(x / (1 << 16))
	sum, term := big.NewFloat(1).SetPrec(256), big.NewFloat(1).SetPrec(256)
	for n := 1.0; n < 18; n++ {
		sum.Add(sum, term.Quo(term.Mul(term, r), big.NewFloat(n)))
	}
	for range 16 {
		sum.Mul(sum, sum)
	}
	return sum
}

func TestElementaryFunctionsAreWithin4ULP(t *testing.T) {
	one := big.NewFloat(1)
	plus := func(a, b *big.Float) *big.Float { return new(big.Float).Add(a, b) }
	functions := map[string]struct {
		kernel func(y, z []float64)
		exact  func(float64) *big.Float
	}{
		"exp": {Exp, exactExp},
		"sigmoid": {func(y, z []float64) { Sigmoid(y, z, 1) }, func(x float64) *big.Float {
			return new(big.Float).Quo(one, plus(exactExp(-x), one))
		}},
		"tanh": {Tanh, func(x float64) *big.Float {
			e := exactExp(2 * x)
			return e.Quo(plus(e, big.NewFloat(-1)), plus(e, one))
		}},
	}
	r := rand.New(rand.NewPCG(2, 2))
	z, y := make([]float64, 6000), make([]float64, 6000)
	for i := range z {
		z[i] = (2*r.Float64() - 1) * []float64{1e-8, 0.01, 0.4, 2, 20, 700}[i%6]
	}
	for name, f := range functions {
		want := make([]float64, len(z))
		for i, x := range z {
			want[i], _ = f.exact(x).Float64()
		}
		onEverySet(t, func(t *testing.T) {
			f.kernel(y, z)
			worst := 0.0
			for i, w := range want {
				worst = max(worst, math.Abs(y[i]-w)/(math.Nextafter(math.Abs(w), math.Inf(1))-math.Abs(w)))
			}
			if t.Logf("%s: %g ulp", name, worst); !(worst <= 3) { // want is itself rounded
				t.Fail()
			}
		})
	}
}

func dense(m Matrix, transposed bool) mat.Matrix {
	d := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		d.SetRow(i, m.Row(i))
	}
	if transposed {
		return d.T()
	}
	return d
}

func TestProductAgreesWithGonum(t *testing.T) {
	onEverySet(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(3, 3))
		for rows := 1; rows <= 17; rows++ {
			for cols := 1; cols <= 66; cols++ {
				checkProduct(t, r, rows, cols, 1+r.IntN(20))
			}
		}
		size := func() int { return 1 + r.IntN([]int{1, 4, 40, 450}[r.IntN(4)]) }
		for range 400 {
			checkProduct(t, r, size(), size(), size())
		}
		for range 8 { // strides of a whole page
			checkProduct(t, r, 512, 130, 9)
			checkProduct(t, r, 25, 130, 512)
		}
	})
}

func checkProduct(t *testing.T, r *rand.Rand, rows, cols, depth int) {
	var frees []func()
	matrix := func(rows, cols int, transposed bool) Matrix {
		if transposed {
			rows, cols = cols, rows
		}
		m, free := guardedMatrix(t, r, rows, cols, r.IntN(2)*r.IntN(50))
		frees = append(frees, free)
		return m
	}
	p := Product{TransA: r.IntN(3) == 0, TransB: r.IntN(3) == 0, Rectify: r.IntN(3) == 0}
	p.C, p.A, p.B = matrix(rows, cols, false), matrix(rows, depth, p.TransA), matrix(depth, cols, p.TransB)
	p.D = []Matrix{{}, p.C, Repeated(matrix(1, cols, false).Data, rows)}[r.IntN(3)]
	if r.IntN(8) == 0 {
		p.A.Row(r.IntN(p.A.Rows))[0] = math.NaN()
	}

	var product mat.Dense
	product.Mul(dense(p.A, p.TransA), dense(p.B, p.TransB))
	want := slices.Clone(p.C.Data) // the gaps must stay as they are
	for i := range rows {
		for j := range cols {
			v := product.At(i, j)
			if p.D.Data != nil {
				v += p.D.Row(i)[j]
			}
			if p.Rectify {
				v = max(v, 0)
			}
			want[i*p.C.Stride+j] = v
		}
	}
	p.Run()
	if !slices.EqualFunc(p.C.Data, want, func(g, w float64) bool { return near(g, w, 1e-11) }) {
		t.Fatalf("%d×%d×%d, transposed %v %v, rectified %v: wrong result", rows, cols, depth, p.TransA, p.TransB, p.Rectify)
	}
	for _, free := range frees {
		free()
	}
}

func TestTranspose(t *testing.T) {
	onEverySet(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(4, 4))
		for size := range 18 * 18 {
			rows, cols := 1+size/18, 1+size%18
			dst, freeDst := guardedMatrix(t, r, rows, cols, r.IntN(3))
			src, freeSrc := guardedMatrix(t, r, cols, rows, r.IntN(3))
			if Transpose(dst, src); !mat.Equal(dense(dst, false), dense(src, true)) {
				t.Fatalf("%d×%d: wrong result", rows, cols)
			}
			freeDst()
			freeSrc()
		}
	})
}

func TestShortOperandsPanic(t *testing.T) {
	long, brief := make([]float64, 40), make([]float64, 39, 40)
	cut := Matrix{Rows: 4, Cols: 10, Stride: 10, Data: brief}
	calls := map[string]func(){
		"Tanh":    func() { Tanh(long, brief) },
		"Dot":     func() { Dot(long, brief) },
		"RowDots": func() { RowDots(long[:3], Shaped(long, 4, 10), Shaped(long, 4, 10)) },
		"Product": func() { (&Product{C: Shaped(long, 4, 4), A: cut, B: Shaped(long, 10, 4)}).Run() },
	}
	onEverySet(t, func(t *testing.T) {
		for name, call := range calls {
			func() {
				defer func() {
					if recover() == nil {
						t.Errorf("%s read past its operand", name)
					}
				}()
				call()
			}()
		}
	})
}

func BenchmarkProduct(b *testing.B) {
	for _, size := range [][3]int{{1, 64, 64}, {32, 64, 16}, {32, 64, 64}, {256, 64, 64}, {64, 128, 128}, {64, 256, 784}, {256, 256, 784}, {200, 77, 333}, {1024, 1024, 1024}} {
		rows, in, out := size[0], size[2], size[1]
		x, w, y := Shaped(Aligned(rows*in), rows, in), Shaped(Aligned(in*out), in, out), Shaped(Aligned(rows*out), rows, out)
		for _, c := range []struct {
			name string
			Product
		}{
			{"forward", Product{C: y, A: x, B: w}},
			{"weights", Product{C: w, A: x, B: y, TransA: true}},
			{"inputs", Product{C: x, A: y, B: w, TransB: true}},
		} {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", rows, in, out, c.name), func(b *testing.B) {
				for b.Loop() {
					c.Run()
				}
				b.ReportMetric(2*float64(rows*in*out)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
	}
}

func BenchmarkElementwise(b *testing.B) {
	const n = 1024
	w, m, v, g := Aligned(n), Aligned(n), Aligned(n), Aligned(n)
	for i := range g {
		g[i] = math.Sin(float64(i))
	}
	for name, kernel := range map[string]func(){
		"Tanh":      func() { Tanh(w, g) },
		"Sigmoid":   func() { Sigmoid(w, g, 1) },
		"SELU":      func() { SELU(w, g) },
		"SiLUSlope": func() { SiLUSlope(m, g) },
		"Adam":      func() { Adam(w, m, v, g, 0.1, 0.001, 1e-8, -1e-3, 1) },
		"Transpose": func() { Transpose(Shaped(w, 32, 32), Shaped(g, 32, 32)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel()
			}
		})
	}
}

func TestFiniteFindsEachKindAnywhere(t *testing.T) {
	onEverySet(t, func(t *testing.T) {
		for n := 1; n < 70; n++ {
			for i, extreme := range extremes {
				src, dst := make([]float64, n), make([]float64, n)
				src[i*7%n] = extreme
				want := !math.IsNaN(extreme) && !math.IsInf(extreme, 0)
				if Finite(src) != want || CopyFinite(dst, src) != want || !near(dst[i*7%n], extreme, 0) {
					t.Fatalf("%g among %d numbers", extreme, n)
				}
			}
		}
	})
}

package kernel

import (
	"fmt"
	"maps"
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

// inBothPrecisions is onEverySet for the two forms of a generic test.
func inBothPrecisions(t *testing.T, inFloat64, inFloat32 func(*testing.T)) {
	t.Run("float64", func(t *testing.T) { onEverySet(t, inFloat64) })
	t.Run("float32", func(t *testing.T) { onEverySet(t, inFloat32) })
}

// pick returns the alternative for T.
func pick[T Float, V any](forFloat64, forFloat32 V) V {
	return [2]V{forFloat64, forFloat32}[precision[T]()]
}

func near[T Float](got, want T, tolerance float64) bool {
	g, w := float64(got), float64(want)
	return g == w || math.IsNaN(g) && math.IsNaN(w) || math.Abs(g-w) <= tolerance*max(1, math.Abs(w))
}

func allNear[T Float](got, want []T, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(g, w T) bool { return near(g, w, tolerance) })
}

// guardedMatrix has random numbers, in the gaps between its rows too.
func guardedMatrix[T Float](t *testing.T, r *rand.Rand, rows, cols, gap int) (Mat[T], func()) {
	data, free := guarded[T](t, (rows-1)*(cols+gap)+cols, r.IntN(4) > 0)
	for i := range data {
		data[i] = T(3 * r.NormFloat64())
	}
	return Mat[T]{Rows: rows, Cols: cols, Stride: cols + gap, Data: data}, free
}

func extremes[T Float]() []float64 {
	return append(
		pick[T](
			[]float64{5e-324, 1e-300, -1e-300, 700, -700, -708, -746, 1e150, -1e150, -math.MaxFloat64},
			[]float64{1e-45, 1e-37, -1e-37, 87, -80, -87, -104, 1e18, -1e18, -math.MaxFloat32}),
		0, math.Copysign(0, -1), 1e-9, 19, -19, 40, -40, -1e5, math.Inf(1), math.Inf(-1), math.NaN())
}

// A call is a kernel on four matrices of one size. The second may hold an extreme number.
type call[T Float] func(p *Program[T], m [4]Mat[T])

func elementwiseCalls[T Float]() map[string]call[T] {
	clean := func(m Mat[T], f func(T) T) {
		for i, v := range m.Data {
			m.Data[i] = f(v)
		}
	}
	huge := T(pick[T](1e150, 1e18))
	descend := func(r Rule) call[T] {
		return func(_ *Program[T], m [4]Mat[T]) {
			Multiply(m[3], m[3], m[3])
			clean(m[1], func(g T) T { return max(min(g, huge), -huge) })
			Descend(&r, m[0].Row(0), m[2].Row(0), m[3].Row(0), m[1].Row(0))
		}
	}
	var plain, momentum Rule
	plain.SetPlain(-0.1)
	momentum.SetMomentum(0.9, 0.8, -0.1, -0.2)
	calls := map[string]call[T]{
		"Exp": func(p *Program[T], m [4]Mat[T]) {
			clean(m[1], func(v T) T { return min(v, T(pick[T](709, 88))) })
			p.Exp(m[0].Row(0), m[1].Row(0))
		},
		"Log": func(p *Program[T], m [4]Mat[T]) {
			clean(m[1], func(v T) T { return min(max(v, -v)+1/huge/huge, huge*huge) })
			p.Log(m[0].Row(0), m[1].Row(0))
		},
		"Softplus": func(p *Program[T], m [4]Mat[T]) { p.Softplus(m[0].Row(0), m[1].Row(0)) },
		"Sum":      func(_ *Program[T], m [4]Mat[T]) { m[0].Data[0] = Sum(m[1].Row(0)) },
		"Dot":      func(_ *Program[T], m [4]Mat[T]) { m[0].Data[0] = Dot(m[1].Row(0), m[0].Row(0)) / 100 },
		"Combine": func(p *Program[T], m [4]Mat[T]) {
			p.Combine(m[0].Row(0), 0.3, m[1].Row(0), -0.7, m[2].Row(0))
		},
		"Shrink":   func(_ *Program[T], m [4]Mat[T]) { Shrink(m[0].Row(0), m[1].Row(0), 1.5) },
		"Plain":    descend(plain),
		"Momentum": descend(momentum),
		"Adam":     descend(AdamRule(0.1, 0.01, 1e-3, -0.2, 0.9)),
		"Copy":     func(p *Program[T], m [4]Mat[T]) { p.Copy(m[0], m[1]) },
		"Multiply": func(p *Program[T], m [4]Mat[T]) {
			p.Multiply(m[0], m[1], Repeated(m[2].Row(0), m[2].Rows))
		},
		"Standardize": func(_ *Program[T], m [4]Mat[T]) { Standardize(m[0], m[1], m[2].Data, m[3].Data) },
		"Finite":      func(_ *Program[T], m [4]Mat[T]) { m[0].Data[0] = map[bool]T{true: 1}[m[1].Finite()] },
		"Pivot":       func(p *Program[T], m [4]Mat[T]) { p.Pivot(m[0].Data, m[2].Row(0), m[3].Data, m[3].Cols/2) },
		"MultiplyAdd": func(p *Program[T], m [4]Mat[T]) { p.MultiplyAdd(m[0], m[1], m[2], m[0]) },
	}
	for name, f := range map[string]Function{
		"Sigmoid": SigmoidFunction(0.3), "Tanh": TanhFunction, "ReLU": ReLUFunction,
		"Leak": LeakFunction(0.3), "SELU": SELUFunction, "SiLU": SiLUFunction,
	} {
		calls[name] = func(p *Program[T], m [4]Mat[T]) { p.Apply(f, m[0].Row(0), m[1].Row(0)) }
		calls[name+"Slope"] = func(p *Program[T], m [4]Mat[T]) { p.Slope(f, m[0].Row(0), m[1].Row(0)) }
	}
	return calls
}

func lineCalls[T Float](lines Lines) map[string]call[T] {
	each := func(m [4]Mat[T]) []T { return m[0].Data[len(m[0].Data)-lines.Length(m[0].Cols, m[0].Rows):] }
	return map[string]call[T]{
		"Sums":       func(p *Program[T], m [4]Mat[T]) { p.Sums(lines, each(m), 0.3, m[1]) },
		"Dots":       func(p *Program[T], m [4]Mat[T]) { p.Dots(lines, each(m), m[1], m[2]) },
		"ScaleLines": func(p *Program[T], m [4]Mat[T]) { p.ScaleLines(lines, m[1], each(m)) },
		"ShiftLines": func(p *Program[T], m [4]Mat[T]) { p.ShiftLines(lines, m[1], each(m)) },
		"Softmax":    func(p *Program[T], m [4]Mat[T]) { p.Softmax(lines, m[0], m[1]) },
		"SquaredError": func(p *Program[T], m [4]Mat[T]) {
			p.SquaredError(lines, each(m), m[3], m[1], m[2])
		},
		"SubtractMax": func(p *Program[T], m [4]Mat[T]) {
			if !slices.ContainsFunc(m[1].Data, func(v T) bool { return math.IsNaN(float64(v)) }) {
				p.SubtractMax(lines, m[0], m[1]) // which numbers of its line a NaN spoils is left open
			}
		},
		"SoftmaxError": func(p *Program[T], m [4]Mat[T]) {
			p.Multiply(m[1], m[1], m[1])
			p.SoftmaxError(lines, each(m), m[3], m[1], m[2])
		},
	}
}

// nowOrRecorded makes the calls of f at once, or by way of a Program.
func nowOrRecorded[T Float](recorded bool, f func(*Program[T])) {
	if !recorded {
		f(nil)
		return
	}
	var p Program[T]
	f(&p)
	p.Run()
}

func TestRoutinesAgreeWithPlainLoops(t *testing.T) {
	inBothPrecisions(t, testRoutines[float64], testRoutines[float32])
}

func testRoutines[T Float](t *testing.T) {
	calls := elementwiseCalls[T]()
	for _, lines := range []Lines{Rows, Columns} {
		for name, call := range lineCalls[T](lines) {
			calls[fmt.Sprint(name, " on lines ", lines)] = call
		}
	}
	r := rand.New(rand.NewPCG(1, 1))
	for cols := 1; cols <= 6*Lanes[T]()+3; cols++ {
		var got, want, start [4]Mat[T]
		for i := range got {
			var free func()
			got[i], free = guardedMatrix[T](t, r, 1+cols%3, cols, i)
			defer free()
			want[i], start[i] = got[i], got[i]
			want[i].Data, start[i].Data = slices.Clone(got[i].Data), slices.Clone(got[i].Data)
		}
		for _, name := range slices.Sorted(maps.Keys(calls)) {
			for k, extreme := range append([]float64{1, 2}, extremes[T]()...) {
				for i := range got {
					copy(got[i].Data, start[i].Data)
					copy(want[i].Data, start[i].Data)
				}
				at := r.IntN(cols)
				got[1].Data[at], want[1].Data[at] = T(extreme), T(extreme)
				nowOrRecorded(k == 0, func(p *Program[T]) { calls[name](p, got) })
				using(nil, func() { calls[name](nil, want) })
				for i := range got {
					if !allNear(got[i].Data, want[i].Data, pick[T](1e-12, 5e-5)) {
						t.Fatalf("%s on %d columns with %g, operand %d:\n got %v\nwant %v",
							name, cols, extreme, i, got[i].Data, want[i].Data)
					}
				}
			}
		}
	}
}

func TestListedRowsAndConversions(t *testing.T) {
	inBothPrecisions(t, testListedRows[float64, float64], testListedRows[float32, float32])
	inBothPrecisions(t, testListedRows[float64, float32], testListedRows[float32, float64])
}

func testListedRows[To, From Float](t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	list := []int{3, -1, 0, 3}
	for cols := 1; cols < 90; cols++ {
		table, freeTable := guardedMatrix[From](t, r, 4, cols, cols%2)
		got, freeGot := guardedMatrix[To](t, r, 4, cols, cols%3)
		sums, freeSums := guardedMatrix[From](t, r, 4, cols, cols%3)
		want, wantSums := slices.Clone(got.Data), slices.Clone(sums.Data)
		for i, row := range list {
			source := row
			if row < 0 { // it keeps what Convert put there
				source = i
			}
			for j, v := range table.Row(source) {
				want[i*got.Stride+j] = To(v)
				if row >= 0 {
					wantSums[row*sums.Stride+j] += table.Row(i)[j]
				}
			}
		}
		Convert(got, table)
		Gather(got, table, list)
		ScatterAdd(sums, table, list)
		if !slices.Equal(got.Data, want) || !slices.Equal(sums.Data, wantSums) {
			t.Fatalf("%d columns: wrong result", cols)
		}
		freeTable()
		freeGot()
		freeSums()
	}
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
		"exp": {Exp[float64], exactExp},
		"sigmoid": {func(y, z []float64) { Sigmoid(y, z, 1) }, func(x float64) *big.Float {
			return new(big.Float).Quo(one, plus(exactExp(-x), one))
		}},
		"tanh": {Tanh[float64], func(x float64) *big.Float {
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

func TestFloat32FunctionsAreWithin4ULP(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	z, y := make([]float32, 6000), make([]float32, 6000)
	for i := range z {
		z[i] = (2*r.Float32() - 1) * []float32{1e-8, 0.01, 0.4, 2, 20, 80}[i%6]
	}
	onEverySet(t, func(t *testing.T) {
		check := func(name string, exact func(float64) float64) {
			for i, x := range z {
				want := exact(float64(x))
				_, exponent := math.Frexp(want)
				if ulps := math.Abs(float64(y[i])-want) / math.Ldexp(1, exponent-24); !(ulps <= 4) {
					t.Fatalf("%s(%v) is %v, %.1f ulp from %v", name, x, y[i], ulps, want)
				}
			}
		}
		Exp(y, z)
		check("exp", math.Exp)
		Tanh(y, z)
		check("tanh", math.Tanh)
		Sigmoid(y, z, 1)
		check("sigmoid", func(x float64) float64 { return 1 / (1 + math.Exp(-x)) })
		for i, x := range z {
			y[i] = max(x, -x)
		}
		Log(y, y)
		check("log", func(x float64) float64 { return math.Log(math.Abs(x)) })
	})
}

func dense[T Float](m Mat[T], transposed bool) mat.Matrix {
	d := mat.NewDense(m.Rows, m.Cols, nil)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			d.Set(i, j, float64(v))
		}
	}
	if transposed {
		return d.T()
	}
	return d
}

func TestProductAgreesWithGonum(t *testing.T) {
	inBothPrecisions(t, testProduct[float64], testProduct[float32])
}

func testProduct[T Float](t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for rows := 1; rows <= 17; rows++ {
		for cols := 1; cols <= 8*Lanes[T]()+2; cols++ {
			checkProduct[T](t, r, rows, cols, 1+r.IntN(20))
		}
	}
	size := func() int { return 1 + r.IntN([]int{1, 4, 40, 450}[r.IntN(4)]) }
	for range 300 {
		checkProduct[T](t, r, size(), size(), size())
	}
	for range 4 { // strides of a whole page
		page := 4096 / sizeOf[T]()
		checkProduct[T](t, r, page, 130, 9)
		checkProduct[T](t, r, 25, 130, page)
	}
	for size := range 9 * 9 * 4 { // each tile of dot products
		rows, cols, depth, add := 1+size%9, 1+size/9%9, 1+r.IntN(50), size%2 == 0
		a, freeA := guardedMatrix[T](t, r, rows, depth, 1)
		b, freeB := guardedMatrix[T](t, r, cols, depth, 2)
		c, freeC := guardedMatrix[T](t, r, rows, cols, 3)
		want := c
		want.Data = slices.Clone(c.Data)
		Now[T]().dots(c, a, b, add)
		using(nil, func() { Now[T]().dots(want, a, b, add) })
		if !allNear(c.Data, want.Data, pick[T](1e-11, 1e-3)) {
			t.Fatalf("dot products of %d×%d×%d: wrong result", rows, cols, depth)
		}
		freeA()
		freeB()
		freeC()
	}
}

func checkProduct[T Float](t *testing.T, r *rand.Rand, rows, cols, depth int) {
	var frees []func()
	matrix := func(rows, cols int, transposed bool) Mat[T] {
		if transposed {
			rows, cols = cols, rows
		}
		m, free := guardedMatrix[T](t, r, rows, cols, r.IntN(2)*r.IntN(50))
		frees = append(frees, free)
		return m
	}
	p := ProductOf[T]{TransA: r.IntN(3) == 0, TransB: r.IntN(3) == 0, Rectify: r.IntN(3) == 0}
	p.C, p.A, p.B = matrix(rows, cols, false), matrix(rows, depth, p.TransA), matrix(depth, cols, p.TransB)
	p.D = []Mat[T]{{}, p.C, Repeated(matrix(1, cols, false).Data, rows)}[r.IntN(3)]
	if r.IntN(8) == 0 {
		p.A.Row(r.IntN(p.A.Rows))[0] = T(math.NaN())
	}

	var product mat.Dense
	product.Mul(dense(p.A, p.TransA), dense(p.B, p.TransB))
	want := slices.Clone(p.C.Data) // the gaps must stay as they are
	for i := range rows {
		for j := range cols {
			v := product.At(i, j)
			if p.D.Data != nil {
				v += float64(p.D.Row(i)[j])
			}
			if p.Rectify {
				v = max(v, 0)
			}
			want[i*p.C.Stride+j] = T(v)
		}
	}
	nowOrRecorded(r.IntN(2) == 0, func(program *Program[T]) { program.Product(&p) })
	if !allNear(p.C.Data, want, pick[T](1e-11, 1e-3)) {
		t.Fatalf("%d×%d×%d, transposed %v %v, rectified %v: wrong result",
			rows, cols, depth, p.TransA, p.TransB, p.Rectify)
	}
	for _, free := range frees {
		free()
	}
}

func TestPaddedProductStaysWithinWholeVectors(t *testing.T) {
	inBothPrecisions(t, testPadded[float64], testPadded[float32])
}

func testPadded[T Float](t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	for cols := 1; cols < 150; cols++ {
		a, freeA := guardedMatrix[T](t, r, 1, 5, 0)
		b, freeB := guardedMatrix[T](t, r, 5, cols, 0)
		room, free := guarded[T](t, (cols+Lanes[T]()-1)/Lanes[T]()*Lanes[T](), true)
		want := make([]T, len(room))
		(&ProductOf[T]{C: Shaped(room, 1, cols), A: a, B: b, Padded: true}).Run()
		(&ProductOf[T]{C: Shaped(want, 1, cols), A: a, B: b}).Run()
		if !slices.Equal(room, want) {
			t.Fatalf("%d columns: got %v, want %v", cols, room, want)
		}
		freeA()
		freeB()
		free()
	}
}

func TestTranspose(t *testing.T) { inBothPrecisions(t, testTranspose[float64], testTranspose[float32]) }

func testTranspose[T Float](t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for size := range 18 * 18 {
		rows, cols := 1+size/18, 1+size%18
		dst, freeDst := guardedMatrix[T](t, r, rows, cols, r.IntN(3))
		src, freeSrc := guardedMatrix[T](t, r, cols, rows, r.IntN(3))
		Transpose(dst, src)
		if !mat.Equal(dense(dst, false), dense(src, true)) {
			t.Fatalf("%d×%d: wrong result", rows, cols)
		}
		freeDst()
		freeSrc()
	}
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

func TestFiniteFindsEachKindAnywhere(t *testing.T) {
	inBothPrecisions(t, testFinite[float64], testFinite[float32])
}

func testFinite[T Float](t *testing.T) {
	for n := 1; n < 100; n++ {
		for i, extreme := range extremes[T]() {
			src, dst := make([]T, n), make([]T, n)
			src[i*7%n] = T(extreme)
			want := !math.IsNaN(extreme) && !math.IsInf(extreme, 0)
			if Finite(src) != want || CopyFinite(dst, src) != want || !allNear(dst, src, 0) {
				t.Fatalf("%g among %d numbers", extreme, n)
			}
		}
	}
}

func BenchmarkProduct(b *testing.B) {
	b.Run("float64", benchmarkProduct[float64])
	b.Run("float32", benchmarkProduct[float32])
}

func benchmarkProduct[T Float](b *testing.B) {
	matrix := func(rows, cols int) Mat[T] { return Shaped(AlignedOf[T](rows*cols), rows, cols) }
	for _, size := range [][3]int{
		{1, 64, 64}, {32, 16, 64}, {32, 64, 64}, {256, 64, 64}, {128, 128, 128},
		{64, 784, 256}, {256, 784, 256}, {200, 333, 77}, {1024, 1024, 1024},
	} {
		rows, in, out := size[0], size[1], size[2]
		x, w, y := matrix(rows, in), matrix(in, out), matrix(rows, out)
		run := func(name string, product ProductOf[T]) {
			b.Run(fmt.Sprintf("%dx%dx%d/%s", rows, in, out, name), func(b *testing.B) {
				for b.Loop() {
					product.Run()
				}
				b.ReportMetric(2*float64(rows*in*out)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
			})
		}
		run("forward", ProductOf[T]{C: y, A: x, B: w})
		run("weights", ProductOf[T]{C: w, A: x, B: y, TransA: true})
		run("inputs", ProductOf[T]{C: x, A: y, B: w, TransB: true})
	}
}

func BenchmarkElementwise(b *testing.B) {
	b.Run("float64", benchmarkElementwise[float64])
	b.Run("float32", benchmarkElementwise[float32])
}

func benchmarkElementwise[T Float](b *testing.B) {
	const n = 1024
	w, m, v, g := AlignedOf[T](n), AlignedOf[T](n), AlignedOf[T](n), AlignedOf[T](n)
	for i := range g {
		g[i] = T(math.Sin(float64(i)))
	}
	adam := AdamRule(0.1, 0.001, 1e-8, -1e-3, 1)
	for name, kernel := range map[string]func(){
		"Tanh":       func() { Tanh(w, g) },
		"Sigmoid":    func() { Sigmoid(w, g, 1) },
		"SiLUSlope":  func() { Now[T]().Slope(SiLUFunction, m, g) },
		"Adam":       func() { Descend(&adam, w, m, v, g) },
		"RandomMask": func() { RandomMask(w, 1, 0.1) },
		"Transpose":  func() { Transpose(Shaped(w, 32, 32), Shaped(g, 32, 32)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				kernel()
			}
		})
	}
}

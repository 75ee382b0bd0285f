package formula

import "strings"

// A Function maps a vector to one of the same width, and says how in each
// language. Adding one here is all that the writers need.
type Function struct {
	Name      string
	Parameter string // what Go calls its parameter, if it takes one
	Whole     bool   // an element's result depends on the others

	// Go is statements that change each element x, of index i, in the vector v;
	// or, if Whole, that change all of v.
	Go string

	// C is an expression in the element x and the parameter p; or, if Whole,
	// statements that set n elements y from x. Their type is REAL.
	C string

	// Float64 and Float32 are ONNX operators applied to the input x, the parameter
	// p and numbers. They differ where ONNX Runtime has no float64 kernel; Float32
	// is empty if they do not. Others are forms that only other programs write.
	Float64, Float32 string
	Others           []string
}

// The activations.
var (
	Sigmoid = &Function{
		Name:    "sigmoid",
		Go:      "v[i] = 1 / (1 + math.Exp(-x))",
		C:       "1 / (1 + exp(-x))",
		Float64: "Sigmoid(x)",
	}
	SteepSigmoid = &Function{
		Name: "steepSigmoid", Parameter: "steepness",
		Go:      "v[i] = 1 / (1 + math.Exp(-steepness*x))",
		C:       "1 / (1 + exp(-p * x))",
		Float64: "Sigmoid(Mul(x, p))",
	}
	Tanh      = elementary("Tanh", "tanh")
	ReLU      = &Function{Name: "relu", Go: "v[i] = max(x, 0)", C: "x < 0 ? 0 : x", Float64: "Relu(x)"}
	LeakyReLU = &Function{
		Name: "leakyReLU", Parameter: "slope",
		Go:      "v[i] = max(x, 0) + slope*min(x, 0)",
		C:       "x < 0 ? p * x : x",
		Float64: "Where(Greater(x, 0), x, Mul(x, p))",
		Float32: "LeakyRelu(x, p)",
	}
	ELU = &Function{
		Name: "elu", Parameter: "alpha",
		Go:      "v[i] = max(x, 0) + alpha*math.Expm1(min(x, 0))",
		C:       "x < 0 ? p * expm1(x) : x",
		Float64: "Add(Relu(x), Mul(Sub(Exp(Min(x, 0)), 1), p))",
		Float32: "Elu(x, p)",
	}
	SELU = &Function{
		Name:    "selu",
		Go:      "v[i] = 1.0507009873554805 * (max(x, 0) + 1.6732632423543772*math.Expm1(min(x, 0)))",
		C:       "(REAL)1.0507009873554805 * (x < 0 ? (REAL)1.6732632423543772 * expm1(x) : x)",
		Float64: "Mul(Add(Relu(x), Mul(Sub(Exp(Min(x, 0)), 1), 1.6732632423543772)), 1.0507009873554805)",
		Float32: "Selu(x)",
	}
	SiLU = &Function{
		Name:    "silu",
		Go:      "v[i] = x / (1 + math.Exp(-x))",
		C:       "x / (1 + exp(-x))",
		Float64: "Div(x, Add(Exp(Neg(x)), 1))", // ONNX Runtime would fuse the other form into a float32 kernel
		Float32: "Mul(x, Sigmoid(x))",
	}
	Softplus = &Function{
		Name:    "softplus",
		Go:      "v[i] = max(x, 0) + math.Log1p(math.Exp(-math.Abs(x)))",
		C:       "(x < 0 ? 0 : x) + log1p(exp(-fabs(x)))",
		Float64: "Add(Relu(x), Log(Add(Exp(Neg(Abs(x))), 1)))",
		Float32: "Softplus(x)",
		Others:  []string{"Where(Greater(x, 20), x, Softplus(x))"},
	}
	GELU = &Function{
		Name:    "gelu",
		Go:      "v[i] = x / 2 * math.Erfc(-x/math.Sqrt2)",
		C:       "x / 2 * erfc(-x / (REAL)1.4142135623730951)",
		Float64: "Sub(Relu(x), Mul(Abs(x), " + normalTail() + "))",
		Float32: "Mul(Mul(x, " + onePlusErf + "), 0.5)",
		Others:  []string{"Gelu(x)", "Mul(x, Mul(" + onePlusErf + ", 0.5))", "Mul(Mul(x, 0.5), " + onePlusErf + ")"},
	}
	ApproximateGELU = &Function{
		Name:    "approximateGELU",
		Go:      "v[i] = x / (1 + math.Exp(-1.5957691216057308*(x+0.044715*x*x*x)))",
		C:       "x / (1 + exp((REAL)-1.5957691216057308 * (x + (REAL)0.044715 * x * x * x)))",
		Float64: "Div(x, Add(Exp(Mul(Add(x, Mul(Mul(x, Mul(x, x)), 0.044715)), -1.5957691216057308)), 1))",
		Others: []string{
			"GeluTanh(x)", // Gelu with approximate="tanh"
			"Mul(Mul(x, " + onePlusTanh("Mul(x, Mul(x, x))") + "), 0.5)",
			"Mul(x, Mul(" + onePlusTanh("Pow(x, 3)") + ", 0.5))",
		},
	}
	Sign = &Function{
		Name:    "sign",
		Go:      "if x < 0 {\nv[i] = -1\n} else if x >= 0 {\nv[i] = 1\n}",
		C:       "x < 0 ? -1 : x >= 0 ? 1 : x",
		Float64: "Where(Less(x, 0), Neg(1), Where(GreaterOrEqual(x, 0), 1, x))", // NaN stays NaN
	}
	Softmax = &Function{
		Name: "softmax", Whole: true,
		Go: `top, sum := slices.Max(v), 0.0
			for i, x := range v {
				v[i] = math.Exp(x - top)
				sum += v[i]
			}
			for i := range v {
				v[i] /= sum
			}`,
		C:       sumOfExponentials + "for (int i = 0; i < n; i++) y[i] = exp(x[i] - top) / sum;",
		Float64: "Softmax(x)",
	}
	LogSoftmax = &Function{
		Name: "logSoftmax", Whole: true,
		Go: `top, sum := slices.Max(v), 0.0
			for _, x := range v {
				sum += math.Exp(x - top)
			}
			for i, x := range v {
				v[i] = x - top - math.Log(sum)
			}`,
		C:       sumOfExponentials + "for (int i = 0; i < n; i++) y[i] = x[i] - top - log(sum);",
		Float64: "LogSoftmax(x)",
	}
)

const onePlusErf = "Add(Erf(Div(x, 1.4142135623730951)), 1)"

func onePlusTanh(cube string) string {
	return "Add(Tanh(Mul(Add(x, Mul(" + cube + ", 0.044715)), 0.7978845608028654)), 1)"
}

// normalTail is Φ(−|x|) without Erf, which ONNX Runtime lacks in float64. It is exp(−x²/2)
// times a polynomial in 1/(1 + |x|/5), fitted by least squares to within 2e-15.
func normalTail() string {
	const t = "Reciprocal(Add(1, Mul(0.2, Abs(x))))"
	form := "Mul(" + t + ", -0.018151569692072468)"
	for _, coefficient := range strings.Fields(`0.16841914253932924 -0.6655049041592211 1.4661866669560428
		-2.0665139493595635 2.105380331475899 -1.4666488396661201 0.8457820185170452 -0.24501866911798362
		0.15352535294648786 0.06138061941906005 0.08145830811757195 0.07970549202352356`) {
		// The short argument comes first, so that a reader soon sees when a graph differs.
		form = "Mul(" + t + ", Add(" + coefficient + ", " + form + "))"
	}
	return "Mul(Exp(Mul(Mul(x, x), -0.5)), " + form + ")"
}

// Normalize gives a vector a mean of 0 and a variance of 1. Its parameter is added to the variance.
var Normalize = &Function{
	Name: "normalize", Parameter: "epsilon", Whole: true,
	Go: `n, mean, variance := float64(len(v)), 0.0, 0.0
		for _, x := range v {
			mean += x / n
		}
		for _, x := range v {
			variance += (x - mean) * (x - mean) / n
		}
		for i, x := range v {
			v[i] = (x - mean) / math.Sqrt(variance+epsilon)
		}`,
	C: `REAL mean = 0, variance = 0;
		for (int i = 0; i < n; i++) mean += x[i] / (REAL)n;
		for (int i = 0; i < n; i++) variance += (x[i] - mean) * (x[i] - mean) / (REAL)n;
		for (int i = 0; i < n; i++) y[i] = (x[i] - mean) / sqrt(variance + p);`,
	Float64: "Div(" + centered + ", Sqrt(Add(ReduceMean(Mul(" + centered + ", " + centered + ")), p)))",
	Others:  []string{"Div(" + centered + ", Sqrt(Add(ReduceMean(Pow(" + centered + ", 2)), p)))"},
}

const centered = "Sub(x, ReduceMean(x))"

const sumOfExponentials = `REAL top = x[0], sum = 0;
	for (int i = 1; i < n; i++) top = x[i] > top ? x[i] : top;
	for (int i = 0; i < n; i++) sum += exp(x[i] - top);
`

// Activations lists the functions that a reader of ONNX looks for, each before
// any whose form is a part of its own.
var Activations = []*Function{
	SteepSigmoid, Sigmoid, Tanh, ReLU, LeakyReLU, SELU, ELU, SiLU, GELU, ApproximateGELU,
	Softplus, Sign, Softmax, LogSoftmax,
}

// The elementary functions.
var (
	Exp   = elementary("Exp", "exp")
	Log   = elementary("Log", "log")
	Sqrt  = elementary("Sqrt", "sqrt")
	Abs   = elementary("Abs", "fabs")
	Floor = elementary("Floor", "floor")
	Sin   = elementary("Sin", "sin")
	Cos   = &Function{
		Name:    "cos",
		Go:      "v[i] = math.Cos(x)",
		C:       "cos(x)",
		Float64: "Sin(Add(x, 1.5707963267948966))", // ONNX Runtime has no Cos in float64
		Float32: "Cos(x)",
	}
)

// elementary returns a function that has the same name in ONNX and in package math.
func elementary(name, inC string) *Function {
	return &Function{
		Name:    strings.ToLower(name),
		Go:      "v[i] = math." + name + "(x)",
		C:       inC + "(x)",
		Float64: name + "(x)",
	}
}

// The functions that encode a table's numbers.
var (
	IsMissing = &Function{
		Name:    "isMissing",
		Go:      "v[i] = 0\nif math.IsNaN(x) {\nv[i] = 1\n}",
		C:       "isnan(x) ? 1 : 0",
		Float64: "Where(IsNaN(x), 1, 0)",
	}
	// SoftLimit is x/√(1 + (x/limit)²). It clips x first, lest the square overflow.
	SoftLimit = &Function{
		Name: "softLimit", Parameter: "limit",
		Go: "x = max(min(x, 1e18), -1e18)\nv[i] = x / math.Sqrt(1+x*x/(limit*limit))",
		C:  "fabs(x) > (REAL)1e18 ? (x < 0 ? -p : p) : x / sqrt(1 + x * x / (p * p))",
		Float64: strings.ReplaceAll("Div(X, Sqrt(Add(Div(Mul(X, X), Mul(p, p)), 1)))",
			"X", "Max(Min(x, 1e18), Neg(1e18))"),
	}
)

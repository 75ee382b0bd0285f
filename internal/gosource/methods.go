package gosource

import "fmt"

// method returns the source of a method of the generated vector type, which VECTOR stands for.
func method(name, parameters, body string) string {
	return fmt.Sprintf("\nfunc (v VECTOR) %s(%s) VECTOR {\n%s\nreturn v\n}\n", name, parameters, body)
}

func eachElement(statements string) string { return "for i, x := range v {\n" + statements + "\n}" }

// methods are those that do not follow from a function or an operator. Any that makes a new vector starts from zeros.
var methods = map[string]string{
	"dense": method("dense", "x VECTOR, weights, biases []float64", `copy(v, biases)
		for ; len(x) >= 4; x, weights = x[4:], weights[4*len(v):] { // four inputs at a time, for speed
			x0, x1, x2, x3 := x[0], x[1], x[2], x[3]
			w0, w1, w2, w3 := weights[:len(v)], weights[len(v):][:len(v)], weights[2*len(v):][:len(v)], weights[3*len(v):][:len(v)]
			for unit := range v {
				v[unit] += x0*w0[unit] + x1*w1[unit] + x2*w2[unit] + x3*w3[unit]
			}
		}
		for i, input := range x {
			for unit, weight := range weights[i*len(v):][:len(v)] {
				v[unit] += input * weight
			}
		}`),
	"batchNorm": method("batchNorm", "means, variances []float64, epsilon float64, scales, shifts []float64",
		eachElement("v[i] = (x-means[i])/math.Sqrt(variances[i]+epsilon)*scales[i] + shifts[i]")),
	"fill": method("fill", "values []float64", eachElement("if math.IsNaN(x) {\nv[i] = values[i]\n}")),
	"join": method("join", "parts ...VECTOR", "rest := v\nfor _, part := range parts {\nrest = rest[copy(rest, part):]\n}"),
	"mean": method("mean", "shares []float64, parts ...VECTOR", `for k, part := range parts {
			for i, x := range part {
				v[i] += shares[k] * x
			}
		}`),
	"textCategory": method("textCategory", "text string, levels map[string]int, missingTexts []string, missing, unseen int",
		`text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\u200b' || r == '\ufeff' })`+"\n"+setIndex("text", "slices.Contains(missingTexts, text)")),
	"numberCategory": method("numberCategory", "x float64, levels map[float64]int, missing, unseen int", setIndex("x", "math.IsNaN(x)")),
}

func setIndex(value, isMissing string) string {
	return fmt.Sprintf(`i, known := levels[%s]
		if !known {
			if i = unseen; %s {
				i = missing
			}
		}
		if i >= 0 {
			v[i] = 1
		}`, value, isMissing)
}

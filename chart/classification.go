package chart

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"

	"github.com/backprop/backprop"
)

// Confusion draws the confusion matrix: a row for each actual class, a column for
// each predicted one, and each cell as dark as its share of the row. Cells hold
// their counts where those fit, and beyond 50 classes only some are named.
func Confusion(scores backprop.ClassificationScores) *Chart {
	n := len(scores.Classes)
	isBad := func(row []int) bool { return len(row) != n || slices.Min(row) < 0 }
	if n == 0 || len(scores.Confusion) != n || slices.ContainsFunc(scores.Confusion, isBad) {
		return failed("the scores hold no confusion matrix of their %d classes; "+
			"get them from ScoreLabels or ScoreProbabilities", n)
	}
	type cell struct {
		x, y, share float64
		count       string
	}
	var cells []cell
	names := make([]string, n)
	longest := ""
	for i, row := range scores.Confusion {
		names[i] = scores.Classes[i].Name
		total := 0.0
		for _, count := range row {
			total += float64(count)
		}
		for j, count := range row {
			if count > 0 || n <= 10 { // among many cells, zeros would hide the mistakes
				text := strconv.Itoa(count)
				share := float64(count) / max(total, 1)
				cells = append(cells, cell{x: float64(j), y: float64(n - 1 - i), share: share, count: text})
				if len(text) > len(longest) {
					longest = text
				}
			}
		}
	}
	side := min(max(vg.Length(n)*max(20, vg.Length(len(longest))*5+8), 2.2*vg.Inch), 50*lineHeight)
	return &Chart{
		XLabel: "Predicted", YLabel: "Actual", KeyLabel: "Share of the actual class",
		x: nominal(names), y: downwards(names), size: vg.Point{X: side, Y: side},
		key: &colorKey{ramp: blues, axis: spanning(0, 1, 0)},
		background: func(p *painter) {
			size := min(labelText, 0.85*p.Max.X/vg.Length(n)/p.width(longest, 1), 0.7*p.Max.Y/vg.Length(n))
			for _, c := range cells {
				p.fill(blues.at(c.share), p.box(c.x-0.5, c.y-0.5, c.x+0.5, c.y+0.5).Path())
				ink := black
				if c.share > 0.62 {
					ink = white
				}
				if size >= 5 {
					p.write(label{text: c.count, size: size, align: 0.5, color: ink}, p.at(c.x, c.y))
				}
			}
		},
	}
}

// ROC draws each class's receiver operating characteristic, with its area in the
// legend. Of two classes it draws the second. Of more than seven it names the
// six with the least area, and draws the rest in grey.
func ROC(scores backprop.ClassificationScores) *Chart {
	hasNoCurve := func(class backprop.ClassScores) bool { return len(class.ROC) == 0 }
	classes := slices.DeleteFunc(slices.Clone(scores.Classes), hasNoCurve)
	if len(classes) == 0 {
		return failed("the scores hold no ROC curve; get them from ScoreProbabilities, on rows of at least two classes")
	}
	if len(scores.Classes) == 2 {
		classes = classes[len(classes)-1:]
	}
	curve := func(class backprop.ClassScores) (x, y []float64) {
		for _, point := range class.ROC {
			x, y = append(x, point.FalsePositiveRate), append(y, point.TruePositiveRate)
		}
		return x, y
	}
	c := &Chart{XLabel: "False positive rate", YLabel: "True positive rate", size: square}
	if len(classes) > len(colors) {
		slices.SortStableFunc(classes, func(a, b backprop.ClassScores) int { return cmp.Compare(a.AUC, b.AUC) })
		rest := classes[len(colors)-1:]
		classes = classes[:len(colors)-1]
		name := fmt.Sprintf("%d others (AUC %.3f or more)", len(rest), rest[0].AUC)
		for _, class := range rest {
			x, y := curve(class)
			c.add(series{name: name, x: x, y: y, style: faintStyle})
			name = ""
		}
	}
	for _, class := range classes {
		x, y := curve(class)
		c.AddLine(fmt.Sprintf("%s (AUC %.3f)", class.Name, class.AUC), x, y)
	}
	return c.add(series{name: "chance", x: []float64{0, 1}, y: []float64{0, 1}, style: guideStyle})
}

// Calibration draws how often a class occurs against the probability that it was
// given, with a bar of one standard error each way. Honest probabilities lie on
// the diagonal. Of two classes it draws the rarer, and of many the seven commonest.
func Calibration(scores backprop.ClassificationScores) *Chart {
	hasNoBins := func(class backprop.ClassScores) bool { return len(class.Calibration) == 0 }
	classes := slices.DeleteFunc(slices.Clone(scores.Classes), hasNoBins)
	if len(classes) == 0 {
		return failed("the scores hold no calibration; get them from ScoreProbabilities, on rows of several classes")
	}
	slices.SortStableFunc(classes, func(a, b backprop.ClassScores) int { return cmp.Compare(b.Rows, a.Rows) })
	if len(scores.Classes) == 2 {
		classes = classes[len(classes)-1:]
	}
	c := &Chart{XLabel: "Predicted probability", YLabel: "Actual share of the rows", size: square}
	greatest := 0.0
	for _, class := range classes[:min(len(classes), len(colors))] {
		s := series{name: class.Name, style: pointStyle(c.nextStyle())}
		s.width = 1
		for _, bin := range class.Calibration {
			s.x, s.y = append(s.x, bin.Predicted), append(s.y, bin.Actual)
			s.ySpread = append(s.ySpread, math.Sqrt(bin.Actual*(1-bin.Actual)/float64(bin.Rows)))
			greatest = max(greatest, bin.Predicted, bin.Actual)
		}
		c.add(s).fail(checkValues("a standard error", s.ySpread))
	}
	ends := []float64{0, greatest}
	return c.add(series{name: "calibrated", x: ends, y: ends, style: guideStyle})
}

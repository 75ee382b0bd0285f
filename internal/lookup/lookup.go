// Package lookup is the arithmetic of an embedding: each input picks a row of a
// table, or a mix of two rows. Its functions work on one input of many samples.
package lookup

// A Table describes one lookup. Its numbers are kept elsewhere, row after row.
type Table struct {
	Input  int       // the column that it reads
	Width  int       // numbers in a row
	Levels int       // for a code: a row for each of 0 to Levels−1
	Knots  []float64 // for a number: a row at each of these rising values
}

// Rows returns the number of rows.
func (t *Table) Rows() int { return t.Levels + len(t.Knots) }

// Size returns the count of its numbers.
func (t *Table) Size() int { return t.Rows() * t.Width }

// A Column is a view of some columns of a matrix: those of sample i begin at Data[i*Stride].
type Column struct {
	Data   []float64
	Stride int
}

// Locate sets the place in t of each input in x: the number of its row, with a
// fraction if it lies between two, or -1 if it has none.
func (t *Table) Locate(places []float64, x Column) {
	if t.Levels > 0 {
		for i := range places {
			places[i] = x.Data[i*x.Stride]
			if !(places[i] >= 0 && places[i] < float64(t.Levels)) {
				places[i] = -1
			}
		}
		return
	}
	knots := t.Knots
	first, inner, last := knots[0], knots[1:len(knots)-1], knots[len(knots)-1]
	for i := range places {
		v := x.Data[i*x.Stride]
		if !(v > first) {
			v = first
		} else if v > last {
			v = last
		}
		k := CountBelow(inner, v)
		places[i] = float64(k) + (v-knots[k])/(knots[k+1]-knots[k])
	}
}

// CountBelow returns how many of the rising values are less than v. It bisects
// without branching on the data, which a processor could not predict.
func CountBelow(values []float64, v float64) int {
	count := 0
	for n := uint(len(values)); n > 0; n /= 2 {
		below := 0
		if values[count+int(n/2)] < v {
			below = 1
		}
		count += -below & int(n-n/2)
	}
	return count
}

// between returns the row before a place between knots, and the share of the next one.
func (t *Table) between(place float64) (row int, mix float64) {
	row = min(int(place), len(t.Knots)-2)
	return row, place - float64(row)
}

// Gather sets y to the rows of numbers at the places.
func (t *Table) Gather(y Column, numbers, places []float64) {
	width := t.Width
	switch {
	case t.Levels > 0:
		for i, place := range places {
			out := y.Data[i*y.Stride:][:width]
			if place < 0 {
				clear(out)
				continue
			}
			for j, v := range numbers[int(place)*width:][:len(out)] {
				out[j] = v
			}
		}
	case width == 4: // the usual width, twice as quick without the inner loop
		for i, place := range places {
			k, mix := t.between(place)
			out, r := (*[4]float64)(y.Data[i*y.Stride:]), (*[8]float64)(numbers[4*k:])
			out[0] = r[0] + mix*(r[4]-r[0])
			out[1] = r[1] + mix*(r[5]-r[1])
			out[2] = r[2] + mix*(r[6]-r[2])
			out[3] = r[3] + mix*(r[7]-r[3])
		}
	default:
		for i, place := range places {
			k, mix := t.between(place)
			out, rows := y.Data[i*y.Stride:][:width], numbers[k*width:]
			for j := range out {
				out[j] = rows[j] + mix*(rows[width+j]-rows[j])
			}
		}
	}
}

// Scatter adds dy, the gradient at what Gather gave, to the gradient of the table's numbers.
func (t *Table) Scatter(grad []float64, dy Column, places []float64) {
	width := t.Width
	switch {
	case t.Levels > 0:
		for i, place := range places {
			if place < 0 {
				continue
			}
			row := grad[int(place)*width:][:width]
			for j, d := range dy.Data[i*dy.Stride:][:len(row)] {
				row[j] += d
			}
		}
	case width == 4:
		for i, place := range places {
			k, mix := t.between(place)
			d, r, rest := (*[4]float64)(dy.Data[i*dy.Stride:]), (*[8]float64)(grad[4*k:]), 1-mix
			r[0], r[4] = r[0]+rest*d[0], r[4]+mix*d[0]
			r[1], r[5] = r[1]+rest*d[1], r[5]+mix*d[1]
			r[2], r[6] = r[2]+rest*d[2], r[6]+mix*d[2]
			r[3], r[7] = r[3]+rest*d[3], r[7]+mix*d[3]
		}
	default:
		for i, place := range places {
			k, mix := t.between(place)
			rows := grad[k*width:]
			for j, d := range dy.Data[i*dy.Stride:][:width] {
				rows[j] += (1 - mix) * d
				rows[width+j] += mix * d
			}
		}
	}
}

// AddSlopes adds to dx the gradient at the inputs. Only a number between the outer knots has one.
func (t *Table) AddSlopes(dx, dy Column, numbers, places []float64) {
	for i, place := range places {
		if t.Levels > 0 || place == 0 || place == float64(len(t.Knots)-1) {
			continue
		}
		k, _ := t.between(place)
		rows, rise := numbers[k*t.Width:], 0.0
		for j, d := range dy.Data[i*dy.Stride:][:t.Width] {
			rise += d * (rows[t.Width+j] - rows[j])
		}
		dx.Data[i*dx.Stride] += rise / (t.Knots[k+1] - t.Knots[k])
	}
}

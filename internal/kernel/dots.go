package kernel

import "unsafe"

// dots holds the arguments of the routines that set tiles of C to A·Bᵀ, or add
// that, by dot products of rows. Steps are in bytes.
type dots struct {
	link
	down, across        int // tiles
	depth, add          int
	a, b, c             unsafe.Pointer
	aStep, bStep, cStep int
	back                int // from the last whole vector of a row to its start
	cNext               int // from the end of one row of tiles to the start of the next
}

// dotsPay estimates whether dot products beat transposing B, in cycles (BenchmarkProduct).
func dotsPay[T Float](rows, cols, depth int) bool {
	lanes, bBytes := Lanes[T](), cols*depth*sizeOf[T]()
	if lanes == 1 || bBytes > 8*cachedPanel {
		return rows <= 4 || cols == 1
	}
	const perProduct, perSum, perTransposed = 6, 22, 3 // tenths
	vectors := func(n int) int { return (n + lanes - 1) / lanes }
	byDots := rows * cols * (perProduct*vectors(depth) + perSum)
	return byDots < perTransposed*cols*depth+perProduct*rows*vectors(cols)*depth+400
}

// byDots computes a product whose B has been given transposed, as b.
func (p *Program[T]) byDots(product *ProductOf[T], b Mat[T]) {
	a, c, d := product.A, product.C, product.D
	column := c.Cols == 1 && c.Stride == 1 // better seen as a row
	if column && d.Data != nil && d.Stride == 0 {
		c = Shaped(c.Data, 1, c.Rows)
		p.dots(c, b, a, false)
		p.ShiftLines(Rows, c, d.Data)
	} else {
		if d.Data != nil && &d.Data[0] != &c.Data[0] {
			p.Copy(c, d)
		}
		if column {
			a, b, c = b, a, Shaped(c.Data, 1, c.Rows)
		}
		p.dots(c, a, b, d.Data != nil)
	}
	if product.Rectify {
		p.inPlace(doRectify, c)
	}
}

// dots sets c = a·bᵀ, or adds that to it. The sizes have been checked.
func (p *Program[T]) dots(c, a, b Mat[T], add bool) {
	if active == nil {
		p.plainDots(c, a, b, add)
		return
	}
	d := dots{depth: a.Cols, aStep: a.step(), bStep: b.step(), cStep: c.step()}
	d.back = -(a.Cols & -Lanes[T]()) * sizeOf[T]()
	if add {
		d.add = 1
	}
	for i, height := 0, 0; i < c.Rows; i += d.down * height {
		height = min(active.dotRows, c.Rows-i)
		d.down = int(uint32(c.Rows-i) / uint32(height))
		for j, width := 0, 0; j < c.Cols; j += d.across * width {
			width = min(4, c.Cols-j)
			d.across = max(1, (c.Cols-j)/4)
			d.a, d.b = unsafe.Pointer(&a.Data[i*a.Stride]), unsafe.Pointer(&b.Data[j*b.Stride])
			d.c = unsafe.Pointer(&c.Data[i*c.Stride+j])
			d.cNext = height*d.cStep - d.across*width*sizeOf[T]()
			d.routine = entry[T](doDots + 4*(height-1) + width - 1)
			if p == nil {
				run(&d.link)
			} else {
				p.chain(&new(d).link)
			}
		}
	}
}

func (p *Program[T]) plainDots(c, a, b Mat[T], add bool) {
	if p != nil {
		c, a, b := c, a, b // only these copies escape
		p.Call(func() { Now[T]().plainDots(c, a, b, add) })
		return
	}
	for i := range c.Rows {
		row := c.Row(i)
		if !add {
			clear(row)
		}
		for j := range row {
			row[j] += Dot(a.Row(i), b.Row(j))
		}
	}
}

package parallel

// StartUpCost is how many times longer it takes to wake a goroutine than to hand work to a running one.
const StartUpCost = 8

// EachColumn runs a task for each of so many columns, side by side if they are long.
func EachColumn(columns, rows int, task func(j int) error) error {
	const long = 10_000
	if rows >= long {
		return For(columns, task)
	}
	return InTurn(columns, task)
}

// InBlocks runs task on blocks of at most size rows, side by side if they cost enough.
func InBlocks(rows, size int, rowCost float64, task func(from, to int) error) error {
	blocks := (rows + size - 1) / size
	block := func(i int) error { return task(Part(i, blocks, rows)) }
	if Parts(float64(rows)*rowCost/StartUpCost, 2) > 1 {
		blocks = min(blocks+blocks%2, rows) // an odd one would leave a core idle
		return For(blocks, block)
	}
	return InTurn(blocks, block)
}

// InTurn is parallel.For on the caller's goroutine.
func InTurn(n int, task func(i int) error) error {
	for i := range n {
		if err := task(i); err != nil {
			return err
		}
	}
	return nil
}
